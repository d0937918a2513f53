/* The chief's rules: who may claim a rank, who is lost or failed first, when attempts begin. */
#pragma once

#include "base/clock.h"
#include "roster/check_in.h"

/* A `rollcall run` whose connection drops has this long to show that it is alive. */
#define VANISH_GRACE SECOND
#define VANISHED_DETAIL "rollcall run vanished without a report, as when it is OOM-killed"

/* What only the chief knows of a rank. */
struct rank_holder {
    uint64_t instance, superseded_instance, pod_fingerprint, sequence, work_generation;
    uint64_t heard_at;
    uint64_t dropped_at;    /* 0 while it is connected */
    uint64_t starts;        /* attempts that began with this instance here */
    uint64_t first_attempt; /* the one that its present work began in, or waited for */
    bool is_embedded;
    int node_rank, local_rank, pid;
};

enum phase { PHASE_GATHERING, PHASE_RUNNING, PHASE_FINISHED };

struct chief {
    struct roster roster;
    struct rank_holder *holders;
    struct host_list nodes; /* borrowed */
    uint64_t instance, lost_after;
    enum phase phase;
    uint64_t attempt_began_at;
    long
        returned_suspect; /* was silent at the first failure, and has since restarted; or NO_RANK */
    struct buf last_failure; /* the first failure of the attempt before, in words */

    uint64_t broadcast_revision; /* goes up with each change that every member must hear at once */
    uint64_t state_revision;     /* the roster's revision when a member's state last changed */
    struct buf missing_text;
    uint64_t missing_text_revision;

    /* Called in the midst of a change, so that no phase goes unseen. */
    void (*on_broadcast)(void *context);
    void *context;
};

void chief_init(struct chief *chief, const char *job, size_t expected, uint64_t instance,
                uint64_t lost_after);
void chief_free(struct chief *chief);

/* ERR_CONFLICT says why a claim is refused. */
bool chief_admits(const struct chief *chief, const struct check_in *check_in, const char *ip,
                  struct error *err);

/* Fails unless chief_admits() it. `now` never steps, and is near the wall clock. */
bool chief_check_in(struct chief *chief, const struct check_in *check_in, const char *ip,
                    uint64_t now, struct error *err);

/* If it `hung_up` on a held check-in, the member was there until this moment. */
void chief_note_drop(struct chief *chief, size_t rank, bool hung_up, uint64_t now);

/* Gives up on members that have been silent too long. Returns when to call again, or 0. */
uint64_t chief_expire(struct chief *chief, uint64_t now);

/* The chief itself was stopped for a while: the silence was its own. */
void chief_forgive_silence(struct chief *chief, uint64_t now);

/* roster_describe_missing(), worked out once for each change. */
const char *chief_missing_text(struct chief *chief);

/* The chief is stopping, so a member that was silent before the first failure is lost now. */
void chief_conclude(struct chief *chief);

/* A member that dropped before the first failure and is not lost yet, or NO_RANK. */
long chief_suspect(const struct chief *chief);

/* Adds a sentence if the first failure may be only a victim of something that is no failure yet. */
void chief_describe_caveat(struct buf *out, const struct chief *chief);

/* Whether there is reply that this member should not wait for. */
bool chief_has_update(const struct chief *chief, const struct check_in *check_in);

/* The answer to a check-in: counts, and only those rows that the member wants and lacks. */
void chief_write_reply(struct buf *out, struct chief *chief, const struct check_in *check_in);

/* What check-ins cannot tell a restarted chief: the attempt, and the members that have gone. */
void chief_save(struct buf *out, const struct chief *chief);
void chief_restore(struct chief *chief, const json_t *saved, uint64_t now);
