/*
 * A member's end of the check-in protocol: when to check in, what to say, and what to make of the
 * chief's replies and of its silence.
 *
 * Like the chief's end, it is a pure state machine. One check-in follows another on the long poll,
 * where the chief holds each reply. What cannot wait for that goes over a second, brief connection,
 * because dropping the first would look like death. It guarantees that
 *
 * - every change of the workload is sent again until the chief has it;
 * - a chief that refuses or cannot be reached is asked less and less often;
 * - a member that was itself out of touch draws no conclusion about how the chief's command ended.
 */
#pragma once

#include "base/clock.h"
#include "roster/placement.h"
#include "roster/replica.h"
#include "roster/workload.h"

enum channel { CHANNEL_LONG_POLL, CHANNEL_IMMEDIATE, CHANNELS };

/* A check-in that is on its way. */
struct in_flight {
    bool is_busy;
    uint64_t change; /* the newest that it carries */
    struct workload_mark mark;
    uint64_t sequence, sent_at, timeout;
};

struct member {
    const struct placement *placement;
    struct workload *workload;
    struct replica replica;
    uint64_t instance, sequence, lost_after, random_state;
    struct in_flight channels[CHANNELS];
    uint64_t change, delivered_change, undeliverable_change;

    char *error;            /* why the last check-in failed, or NULL if it was accepted */
    uint64_t trouble_since; /* 0 while check-ins are accepted, and before the first has failed */
    uint64_t poll_at;       /* when the long poll goes next; 0 while it is under way */
    uint64_t immediate_at;  /* when a failed immediate check-in may be tried again */
    uint64_t watch_until;

    uint64_t heard_at, silence_at;
    enum member_state presumed_chief_state; /* what we conclude at `silence_at` */
    bool was_out_of_touch, was_refused, has_foreign_chief;
    bool is_cut_off; /* the trouble has lasted for --lost-after, or is one that does not pass */
    struct workload_mark delivered;
    uint64_t delivered_sequence;
};

struct member_event {
    enum {
        MEMBER_TICK,
        MEMBER_WORK_CHANGED,
        MEMBER_WATCH, /* every row is wanted for a while, beginning now */
        MEMBER_REPLY,
        MEMBER_REFUSAL,
        MEMBER_HANG_UP, /* the chief closed the connection without answering */
        MEMBER_NO_REPLY,
    } type;
    enum channel channel;
    const CheckInReply *reply; /* one that replica_can_take() */
    const char *error;         /* for any of the last three */
    bool is_passing;           /* the refusal may end by itself, as when the rank is still held */
    bool is_for_protocol;
};

struct member_actions {
    bool send[CHANNELS]; /* call member_check_in() for each of these, and send it */
    uint64_t wake_at;    /* send MEMBER_TICK then; 0 for never */
};

/* The placement and the workload must outlive the member. Follow with MEMBER_TICK. */
void member_init(struct member *member, const struct placement *placement,
                 struct workload *workload, uint64_t instance, uint64_t lost_after, uint64_t now);
void member_free(struct member *member);

struct member_actions member_step(struct member *member, const struct member_event *event,
                                  uint64_t now);

/* Give up on its reply after the channel's `timeout`. Text is borrowed. */
CheckIn *member_check_in(struct member *member, enum channel channel, uint64_t now,
                         struct arena *arena);

/* The part of a check-in that the chief also makes of itself. */
CheckIn *check_in_new(const struct placement *placement, const struct workload *workload,
                      struct workload_mark known, uint64_t instance, uint64_t now,
                      struct arena *arena);

/* The chief's diagnosis, or one that the member makes in `own`. */
const Diagnosis *member_diagnosis(const struct member *member, struct kept *own);

/* The chief's word on a restart, or our own once the chief has gone. NULL while it is undecided. */
Restart *member_restart(const struct member *member, struct arena *arena);

/* In a small job every member is sent every row, and so still has them if the chief dies. */
bool member_is_small_job(const struct member *member);

/* Whether the chief has heard the last change, or there is no point in waiting for it to. */
bool member_is_settled(const struct member *member);
