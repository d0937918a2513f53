/* A thread for calls that can block or take long. It does its jobs one at a time, in order. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct worker;

/* Its thread starts with its first job. */
struct worker *worker_new(struct event_base *loop);

/* Calls `work` on the thread, and then `done`, which may be NULL, on the loop. */
void worker_start(struct worker *worker, void (*work)(void *), void (*done)(void *), void *job);

bool worker_is_busy(const struct worker *worker);

/* Waits that long for the job under way, and calls its `done`. Returns whether it has ended. */
bool worker_finish_one(struct worker *worker, uint64_t patience);

/* Waits that long for all its jobs, and calls their `done`. Returns whether it is now idle. */
bool worker_finish(struct worker *worker, uint64_t patience);

/* Returns false if a job is still under way. The worker and its jobs' memory are then left be. */
bool worker_free(struct worker *worker);
