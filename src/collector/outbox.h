/* Which push is due next, and what the collector is known to have. It does no I/O. */
#pragma once

#include "collector/pusher.h"

#define NEVER UINT64_MAX

struct outbox {
    struct pusher_parts parts;
    uint64_t id, began_ns; /* as the source of the runs that are not the job's own */
    uint64_t sequence;
    bool is_stopping, has_said_farewell;

    uint64_t chief_instance, chief_began_ns, chief_seen_at;
    uint64_t delivered_verdict; /* a hash */

    /* The push that is on its way. */
    char *run_id; /* NULL for a verdict or a farewell */
    struct push_state state_if_taken;
    uint64_t verdict; /* 0 for a farewell */
    bool was_whole, was_trimmed;
};

void outbox_init(struct outbox *outbox, const struct pusher_parts *parts);
void outbox_free(struct outbox *outbox);

/* Fills `body` if a push is due. Otherwise returns when one will be, on the steady clock. */
uint64_t outbox_next(struct outbox *outbox, struct buf *body);

/* From now on all that is unsent is due, and so is the whole of the job's run. */
void outbox_stop(struct outbox *outbox);

/* How the push fared. `sequence` is the collector's answer. */
void outbox_note_taken(struct outbox *outbox, uint64_t sequence);
void outbox_note_refused(struct outbox *outbox, bool needs_whole);
