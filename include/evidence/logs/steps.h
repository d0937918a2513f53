/*
 * Follows the step, total and loss that a trainer prints.
 *
 * A wrong step is worse than none, so output that may be counting something else is left out. It
 * does no I/O and allocates nothing. A zeroed tracker has read nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How sure it is that a line counts training steps. A less sure one never takes over. */
enum step_certainty {
    STEPS_NONE,
    STEPS_BARE_BAR,
    STEPS_TRAINING_BAR,
    STEPS_EPOCH_BAR,
    STEPS_STATED
};

struct step_tracker {
    int64_t step;  /* known unless the certainty is STEPS_NONE */
    int64_t total; /* 0 if it is not known */
    double loss;
    uint64_t revision;      /* goes up when any of those three changes */
    uint64_t loss_revision; /* the revision that brought the loss, or 0 */
    enum step_certainty certainty;

    struct {
        int64_t count, size, epoch;
        int64_t steps_before; /* in earlier epochs */
    } bar;                    /* the one that is followed */
    int64_t heading_epoch, heading_epochs;
    bool has_heading, counts_epochs_from_zero;
};

/* `text` has no colours or prefixes. Of a line that is not finished, only a bar is read. */
void step_tracker_read(struct step_tracker *tracker, const char *text, bool is_finished);
