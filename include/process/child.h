/* The command that `run` runs. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/* What we change about ourselves, and the command must not inherit. */
struct inheritance {
    sigset_t blocked;
    struct sigaction on_pipe, on_file_size;
    struct rlimit open_files;
};

void inheritance_save(struct inheritance *inheritance);

/* Returns its pid, or -1. If `stderr_fd` is not -1, that is its standard error. */
pid_t child_start(char *const *words, const struct inheritance *inheritance, int stderr_fd,
                  struct error *err);
