/* A cohort is the members that should be alike: those of one role that run one program. */
#pragma once

#include "diagnosis/messages.h"

enum { MOST_DIFFERENCES = 8 };

/* A member's facts where they are not its cohort's first. One that it lacks is a name and a tab. */
struct changes {
    char *texts; /* end to end, each with its NUL */
    size_t size;
};

struct cohort_member {
    uint32_t number;
    const char *machine; /* may be NULL */
    struct changes changes;
    uint8_t differences; /* a bit for each that it has */
};

struct differences {
    Difference items[MOST_DIFFERENCES];
    const char *names[MOST_DIFFERENCES]; /* of their facts */
    size_t count;
    struct arena arena;
};

/* The caller frees the texts. */
struct changes changes_between(const Setup *first, const Setup *other);

/* Adds to `found` while that has room, and marks the members. */
void cohort_compare(const Setup *first, struct cohort_member *members, size_t count,
                    struct differences *found);
