/*
 * Starting the command so that it cannot tell that we are there: it gets the signal mask, the
 * dispositions and the descriptors that we were given.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

/* What we were started with, and change about ourselves. */
struct inheritance {
    sigset_t blocked;
    struct sigaction on_child;
    int *descriptors; /* those above the standard streams */
    size_t descriptor_count;
};

/*
 * Blocks every signal, and makes this process a subreaper. A standard stream that is closed gets a
 * placeholder, so that no descriptor of ours takes its number; the command finds it closed.
 */
void inheritance_take(struct inheritance *inheritance);
void inheritance_free(struct inheritance *inheritance);

/* Whoever is at the other end of one of these must see it close when the command closes it. */
void inheritance_close_descriptors(struct inheritance *inheritance);

/* Puts /dev/null in place of a standard stream. */
void standard_stream_release(int fd);

/* As fork(), but the kernel kills the child when we die. Call it from the main thread. */
pid_t fork_dependent(void);

/* Returns its pid, or -1. Each of `outputs` that is not -1 becomes its stdout or its stderr. */
pid_t child_start(char *const *words, char *const *variables, const struct inheritance *inheritance,
                  const int outputs[2], struct error *err);

/*
 * Ends this process by that signal, with no core. It returns in PID 1, which the kernel protects
 * from its own signals.
 */
void die_of_signal(int number);

/* Lets go of every descriptor but these, which must be standard ones or our own. */
void close_all_but(const int *kept, size_t count);

/* Replaces this process with the command, or exits as a shell does if that cannot be run. */
_Noreturn void child_become(char *const *words, char *const *variables);
