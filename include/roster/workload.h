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

    struct kept setups;
    uint64_t setups_revision;
    struct kept probing; /* where the sidecar accepts probes, and what its own last found */

    struct kept progress; /* every report of the present work, merged */
    uint64_t progress_at;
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

/* Both cut down what they are given, and keep a copy. Posted progress overrules printed. */
void workload_take_evidence(struct workload *workload, Evidence *evidence, uint64_t now);
void workload_take_progress(struct workload *workload, ProgressReport *progress, uint64_t now);

/* The sidecar is stopping. */
bool workload_leave(struct workload *workload);

/* How much of the workload a check-in carries, or the chief has. */
struct workload_mark {
    uint64_t command, evidence_revision, setups_revision, progress_stamp;
};

struct workload_mark workload_mark_of(const struct workload *workload);

/* Fills in what a check-in says of the work, but for what is `known`. Text is borrowed. */
void workload_describe(const struct workload *workload, struct workload_mark known,
                       CheckIn *check_in, uint64_t now, struct arena *arena);
