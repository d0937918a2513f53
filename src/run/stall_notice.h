/* What `run` says and does about a stall, and the notes that it prints, while its command runs. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"
#include "evidence/tracker.h"
#include "io/loop/timer.h"

struct stall_notice {
    struct timer announce, announce_notes, stop;
    bool has_said_blind;
    struct buf notes_printed;
    const Diagnosis *(*latest)(void *context);
    void *context;
    long member;         /* our line of the roster, or -1; the owner keeps it current */
    uint64_t stop_after; /* 0 for never */
    bool is_stalled, was_printed, was_named;
};

/* `stop` is called once a stall has lasted for `stop_after`. The notice must not move afterwards.
 */
void stall_notice_init(struct stall_notice *notice, struct event_base *loop, uint64_t stop_after,
                       const Diagnosis *(*latest)(void *), void (*stop)(void *), void *context);
void stall_notice_free(struct stall_notice *notice);

/* A new attempt begins. Notes that were printed are not printed again. */
void stall_notice_reset(struct stall_notice *notice);

/* The diagnosis has changed. `tracker` may be NULL. */
void stall_notice_follow(struct stall_notice *notice, struct tracker *tracker);
