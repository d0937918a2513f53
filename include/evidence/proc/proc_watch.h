/*
 * Follows the command's training processes: which there are, whether one is suspended, and when one
 * goes. It also ends them all when it is asked to. Every read of /proc is on a worker, so a wedged
 * process makes only these facts stale.
 */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "evidence/secrets.h"

struct proc_watch;

/*
 * `secrets` is taught those in each process's environment. `on_change` is told whether the change
 * is one that a verdict may turn on.
 */
struct proc_watch *proc_watch_new(struct event_base *loop, pid_t runner, pid_t command,
                                  uint64_t command_start, uint64_t oom_kills_before,
                                  struct secrets *secrets,
                                  void (*on_change)(void *context, bool is_urgent), void *context);
void proc_watch_free(struct proc_watch *procs);

/* Something has happened, so the whole tree is looked at again now. */
void proc_watch_refresh(struct proc_watch *procs);

/* Fills in the processes and the memory. */
void proc_watch_describe(const struct proc_watch *procs, Evidence *evidence, struct arena *arena);

/* Marks the processes that only an observer knows of, if they are suspended. */
void proc_watch_mark_suspended(const struct proc_watch *procs, Evidence *evidence);

/* The command has ended: the count of out-of-memory kills is read a last time. */
void proc_watch_note_end(struct proc_watch *procs);

/* Sends SIGTERM and SIGCONT to the whole tree, and SIGKILL to what is left after that long. */
void proc_watch_end_all(struct proc_watch *procs, uint64_t kill_after);

/* Whether proc_watch_end_all() has yet to see the last process go. */
bool proc_watch_is_ending(const struct proc_watch *procs);
