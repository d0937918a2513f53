/*
 * A member's copy of the roster, kept from the chief's replies. Those come over two connections, so
 * only the newest piece of each kind is taken: the copy never goes back.
 */
#pragma once

#include "diagnosis/evidence.h"
#include "roster/protocol.h"

struct replica {
    struct roster roster;
    /* These are the chief's numbers. */
    uint64_t chief_instance, broadcast_revision, counts_revision, rows_revision;
    uint64_t starts, opened_ticket, chief_pod;
    Command chief_command; /* its id is 0 if there is none */
    bool chief_is_embedded;
    bool has_every_row;
    struct kept diagnosis, restart;
    uint64_t diagnosis_revision;
    char *missing_text; /* NULL if the roster is complete */
    char *barrier_text; /* NULL unless it is complete and our command waits */
};

/* `job_uid` is NULL if it is to be learnt from the chief. */
void replica_init(struct replica *replica, const char *job, const char *job_uid, size_t expected);
void replica_free(struct replica *replica);

/* Whether this can be a chief's reply at all. */
bool replica_can_take(const CheckInReply *reply);
void replica_take(struct replica *replica, const CheckInReply *reply);

/* The chief is silent. Unless its work had ended, it failed when it was last heard. */
void replica_lose_chief(struct replica *replica, enum member_state state, uint64_t heard_at);

/* The chief has refused us, so whatever we last heard is not a roster that we are in. */
void replica_exclude_self(struct replica *replica);
