/* Evicts the runs that ended longer ago than --max-age. */
#pragma once

#include "io/loop/timer.h"
#include "runs/store.h"

struct age_timer {
    struct store *store;
    uint64_t max_age;
    struct timer check;
};

/* With a `max_age` of 0 it never wakes. */
void age_timer_init(struct age_timer *timer, struct event_base *loop, struct store *store,
                    uint64_t max_age);
void age_timer_free(struct age_timer *timer);
