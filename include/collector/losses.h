/* The time that runs have lost, summed by namespace, by kind of cause, or by machine. */
#pragma once

#include "collector/tally.h"

enum loss_grouping { BY_NAMESPACE, BY_KIND, BY_NODE, LOSS_GROUPINGS };

extern const char *const loss_grouping_names[LOSS_GROUPINGS];

struct loss_tally {
    const char *key; /* "" for no namespace */
    size_t runs;
    double seconds, gpu_hours;
    const struct run *last;
};

/* The worst first. A failure counts whole if it came in the scope's time, and else not at all. */
struct loss_tally *tally_losses(struct tally_scope scope, enum loss_grouping by, uint64_t now,
                                struct arena *arena, size_t *count);
