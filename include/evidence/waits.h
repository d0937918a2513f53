/* How much of its time a rank waits for its peers: in the last window, and usually. */
#pragma once

#include "diagnosis/messages.h"

enum { QUARTERS = 4 };

struct wait_tally {
    uint64_t ticks, waiting_ticks, sending_ticks, operations, length;
};

struct waits {
    struct wait_tally quarters[QUARTERS + 1]; /* the one that is filling comes first */
    struct wait_tally usual;
    size_t full_quarters;
};

/* `starts_over` empties the window. */
void waits_add(struct waits *waits, struct wait_tally report, uint64_t window, bool starts_over);

/* Does nothing until the window is full. */
void waits_describe(const struct waits *waits, Process *process);
