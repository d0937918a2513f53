/* The progress that commands print, which the chief uses until the job posts its own. */
#pragma once

#include "roster/protocol.h"

struct chief;

/* What the chief keeps of one rank's. */
struct printed_rank {
    uint64_t stamp, loss_stamp; /* the last that were seen, whether or not they were used */
    int64_t total_steps;
    bool fills_row; /* the step in its row of the roster is a printed one */
};

struct printed_job {
    uint64_t posted_at; /* when the job was last known to post progress, or 0 */
    bool fills_rows;
    bool is_unrecorded, is_loss_unrecorded;
    double loss;
    size_t loss_rank; /* one more than the rank whose loss is the run's, or 0 */
};

/* Whether some member has posted progress in this attempt. */
bool printed_is_overruled(const struct chief *chief);

/* Takes printed steps out of the roster, so that none is the slowest. */
void printed_note_post(struct chief *chief, uint64_t time);

/* Returns whether the member's row now holds a printed step. */
bool printed_take_check_in(struct chief *chief, const CheckIn *check_in, uint64_t now);
