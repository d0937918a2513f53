/*
 * Turns the reports of a command's observers into evidence: which processes are ranks, which have
 * stood still for too long, and how much each waits for the others. While all is well the evidence
 * hardly changes, so little is sent. It does no I/O: the caller gives the time.
 */
#pragma once

#include "evidence/observer/listener.h"

struct tracker;

struct tracker *tracker_new(uint64_t stall_after);
void tracker_free(struct tracker *tracker);

struct observer_orders tracker_take(struct tracker *tracker, pid_t pid,
                                    const Observation *observation, uint64_t now,
                                    uint64_t wall_time);

/* What a tick is told of the world. */
struct tracker_tick {
    uint64_t now, wall_time;
    uint64_t output_bytes; /* all that the command has printed */
    bool (*is_alive)(pid_t pid);
};

enum tracker_change { TRACKER_SAME, TRACKER_CHANGED, TRACKER_URGENT };

/* To be called about twice a second, from the command's start. */
enum tracker_change tracker_tick(struct tracker *tracker, const struct tracker_tick *tick);

/* Whether it sees ranks, and none of them has issued a collective for `span`. */
bool tracker_stands_still(const struct tracker *tracker, uint64_t now, uint64_t span);

/* Whether the command trains with no process of any other member. */
bool tracker_is_own_world(const struct tracker *tracker);

/* The job has failed, so every process's stack is wanted, however short its pause. */
void tracker_note_failure(struct tracker *tracker, bool has_failed);

/* A stall has ended by itself, so this job has long pauses, and the next must be longer. */
void tracker_note_recovery(struct tracker *tracker);

/* Adds to the processes that the evidence has. Borrows from the tracker. */
void tracker_describe(const struct tracker *tracker, Evidence *evidence, struct arena *arena);

enum { STILL_RUNNING = -1 };

/*
 * Adds the exceptions that ended processes to the output's findings, and marks as survived those of
 * the output's that collectives have followed. `exit_code` is the command's, or STILL_RUNNING.
 */
void tracker_add_exceptions(const struct tracker *tracker, Evidence *evidence, int exit_code,
                            uint64_t wall_time, struct arena *arena);
