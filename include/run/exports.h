/*
 * A scheduler hands a submitted job the submitter's whole environment. So `run` leaves a note of
 * the variables that it set and of the task that they were for, and a later one takes them back.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"

#define EXPORTS_VARIABLE "ROLLCALL_EXPORTED"

/*
 * The note for these NAME=VALUE strings, each of which ends in a zero byte. `runner` is the `run`
 * that watches the command, or 0 if that is still the outer one.
 */
void exports_describe(struct buf *note, const struct buf *assignments, pid_t runner);

/* Unsets what an earlier `run` set for another task, unless someone has changed it since. */
void exports_forget_stale(void);

/* Whether a `run` of this same task has handed down that --url, and is still there. */
bool exports_are_of_outer_run(const char *url);
