/*
 * Follows the command's training processes: which there are, whether one is suspended, and when one
 * goes. It also ends them all when it is asked to. Every read of /proc is on a worker, so a wedged
 * process costs only this census its freshness.
 */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "diagnosis/messages.h"

struct census;

/* `on_change` is told whether the change is one that a verdict may turn on. */
struct census *census_new(struct event_base *loop, pid_t runner, pid_t command,
                          uint64_t oom_kills_before,
                          void (*on_change)(void *context, bool is_urgent), void *context);
void census_free(struct census *census);

/* Something has happened, so the whole tree is looked at again now. */
void census_refresh(struct census *census);

/* Fills in the processes and the memory. */
void census_describe(const struct census *census, Evidence *evidence, struct arena *arena);

/* Marks the processes that only an observer knows of, if they are suspended. */
void census_mark_suspended(const struct census *census, Evidence *evidence);

/* The command has ended: the count of out-of-memory kills is read a last time. */
void census_note_end(struct census *census);

/* Sends SIGTERM and SIGCONT to the whole tree, and SIGKILL to what is left after that long. */
void census_end_all(struct census *census, uint64_t kill_after);

/* Whether census_end_all() has yet to see the last process go. */
bool census_is_ending(const struct census *census);
