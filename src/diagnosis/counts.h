/* The subjects' counts of collectives, gathered by process group. */
#pragma once

#include "selection.h"

/* One rank's count in one group. */
struct position {
    const GroupCount *count;
    const struct subject *subject;
    struct position *next; /* in the same group */
};

struct process_group {
    struct position *first, *last;
    size_t size;
    uint64_t lowest, highest;
    struct process_group *next;
};

/* In the order in which they are first met. `sample_of` may give NULL. */
const struct process_group *process_groups_of(struct subjects subjects,
                                              const Sample *(*sample_of)(const struct subject *));

/* For "%.*s": a group's name is the framework's, a slash, and what tells it from its namesakes. */
#define GROUP_NAME(count) (int)strcspn((count)->name, "/"), (count)->name
