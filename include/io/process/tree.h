/*
 * A command's processes, from /proc. Sessions and groups say nothing, since torchrun gives each
 * worker its own; but `run` is a subreaper, so even orphans descend from it. A read can block on a
 * process that is wedged, so call these from a worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/buf.h"

struct process_status {
    pid_t pid, parent;
    uint64_t start_time; /* in ticks since boot; with the pid, it names one process for good */
    bool is_stopped;
};

/* False if it is gone, or a zombie. */
bool process_read_status(pid_t pid, struct process_status *status);

/* The same, even where /proc is not to be had. It does not block. */
bool process_is_alive(pid_t pid);

/*
 * The descendants of `root` that started no earlier than `since`, parents first, without the
 * processes of rollcall's own. The caller frees them.
 */
struct process_status *process_list_tree(pid_t root, uint64_t since, size_t *count);

/* Whether a process that is neither above nor below `root` has the file as stdout or stderr. */
bool process_has_stranger_writing(pid_t root, const struct stat *file);

/* As it was when the process started: NAME=VALUE strings, end to end. */
void process_read_environment(pid_t pid, struct buf *variables);

/* The value of one of those, or NULL. */
const char *process_variable(const struct buf *variables, const char *name);
