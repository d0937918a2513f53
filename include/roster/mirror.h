/* A member's copy of the roster, kept from the chief's answers. */
#pragma once

#include "roster/check_in.h"

struct mirror {
    struct roster roster;
    uint64_t chief_instance, headline, counts_revision, rows_revision; /* the chief's numbers */
    bool chief_is_embedded;
    bool has_every_row;
    uint64_t starts;    /* attempts that began with us here */
    char *doubt;        /* see chief_describe_doubt() */
    char *missing_text; /* the chief's words; NULL if the roster is complete */
};

void mirror_init(struct mirror *mirror, const char *job, size_t expected);
void mirror_free(struct mirror *mirror);

/* False if this is no chief's answer. */
bool mirror_take_news(struct mirror *mirror, const json_t *news);

/* Fills in what the member knows already. */
void mirror_fill(const struct mirror *mirror, struct check_in *check_in);

/* The chief is silent. Unless its work had ended, it failed when it was last heard. */
void mirror_lose_chief(struct mirror *mirror, enum member_state state, uint64_t heard_at);
