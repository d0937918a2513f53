/* A member's copy of the roster, kept from the chief's answers. */
#pragma once

#include "roster/check_in.h"

struct replica {
    struct roster roster;
    uint64_t chief_instance, broadcast_revision, counts_revision,
        rows_revision; /* the chief's numbers */
    bool chief_is_embedded;
    bool has_every_row;
    uint64_t starts;    /* attempts that began with us here */
    char *caveat;       /* see chief_describe_caveat() */
    char *missing_text; /* the chief's words; NULL if the roster is complete */
};

void replica_init(struct replica *replica, const char *job, size_t expected);
void replica_free(struct replica *replica);

/* False if this is no chief's answer. */
bool replica_take_reply(struct replica *replica, const json_t *reply);

/* Fills in what the member knows already. */
void replica_fill(const struct replica *replica, struct check_in *check_in);

/* The chief is silent. Unless its work had ended, it failed when it was last heard. */
void replica_lose_chief(struct replica *replica, enum member_state state, uint64_t heard_at);
