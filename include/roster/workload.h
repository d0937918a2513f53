/*
 * The training work beside one sidecar, as far as it has reported.
 *
 * `rollcall run` owns its command's id and ticket and says them again whenever it attaches, so a
 * sidecar that restarts loses nothing of a command that is alive. Each function that returns a bool
 * says whether the chief should now be told.
 */
#pragma once

#include "diagnosis/evidence.h"
#include "roster/protocol.h"

struct outcome {
    struct exit_status exit_status;
    char *detail;
    uint64_t time_ns;
};

struct workload {
    uint64_t generation;     /* goes up each time that work begins */
    enum member_state state; /* present, finished, failed or left */
    int pid;

    Command command; /* its id is 0 if there is none */
    Grant grant;
    struct outcome outcome; /* if it has finished or failed */
    Command previous_command;
    struct outcome previous_outcome;

    struct kept evidence; /* of the present command, on our own clock */
    uint64_t evidence_revision;

    int64_t step;
    uint64_t progress_at; /* 0 before the first report */

    PrintedProgress printed; /* of the command that it names */
    uint64_t printed_at;
};

void workload_init(struct workload *workload);
void workload_free(struct workload *workload);

/* Work that is not under `rollcall run` has begun, or begun again. */
void workload_begin(struct workload *workload);

/* `rollcall run` has told us of its command, which may be a new one. */
bool workload_take_command(struct workload *workload, const Command *command);

/* Someone waits for the roster, and will then start by themselves. `id` is a fresh one. */
bool workload_take_wait(struct workload *workload, uint64_t id);

/* Returns whether the grant is for the command, and tells it something new. */
bool workload_take_grant(struct workload *workload, const Grant *grant);

/* Whether the command is `rollcall run`'s, and has not started. */
bool workload_is_waiting(const struct workload *workload);

/* Whether this outcome is no repeat of the one that it has. */
bool workload_would_end(const struct workload *workload, struct exit_status exit_status);

/* Keeps the end of a long detail, where a traceback names its cause. */
void workload_end(struct workload *workload, const struct outcome *outcome);

/* Returns false, and keeps nothing, if it is about another command. */
bool workload_take_evidence(struct workload *workload, Evidence *evidence, uint64_t now);

/* A copy for sending now, or NULL if there is none. */
Evidence *workload_evidence(const struct workload *workload, uint64_t now, struct arena *arena);

/* The sidecar is stopping. */
bool workload_leave(struct workload *workload);

/* Fills in the fields of a check-in that describe the work. Text is borrowed. */
void workload_describe(const struct workload *workload, CheckIn *check_in, uint64_t now,
                       struct arena *arena);
