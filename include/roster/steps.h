/*
 * The chief's side of progress. Each member's step goes in its row, and the run gets the metrics of
 * the lowest rank that gives any. What commands print counts only until the job posts its own.
 */
#pragma once

#include "roster/protocol.h"

struct chief;

/* Of one member's last report. */
struct member_steps {
    uint64_t stamp;
    int64_t total;
    bool is_printed;
};

struct job_steps {
    uint64_t posted_at; /* when the job was last known to post progress, or 0 */
    bool are_printed, has_news;
    size_t lead; /* one more than the rank whose metrics are the run's, or 0 */
    struct kept unrecorded;
};

void steps_take_check_in(struct chief *chief, const CheckIn *check_in, uint64_t now);

/* Takes printed steps out of the roster, so that none is the slowest. */
void steps_note_post(struct chief *chief, uint64_t time);

/* What the run has yet to record, or NULL. It is given only once. */
ProgressReport *steps_take_news(struct chief *chief, struct arena *arena);
