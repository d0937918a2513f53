#include "runs/storage/age_timer.h"

#include "base/clock.h"

#define LONGEST_PAUSE MINUTE
/* A long backlog leaves the loop and the disk time for others. */
#define SHORTEST_PAUSE (50 * MILLISECOND)

static void check_ages(void *context)
{
    struct age_timer *timer = context;
    uint64_t now = clock_wall(), pause = SHORTEST_PAUSE + timer->max_age / 4;
    if (now > timer->max_age && store_evict_older(timer->store, now - timer->max_age))
        pause = SHORTEST_PAUSE;
    timer_start(&timer->check, pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
}

void age_timer_init(struct age_timer *timer, struct event_base *loop, struct store *store,
                    uint64_t max_age)
{
    *timer = (struct age_timer){.store = store, .max_age = max_age};
    timer_init(&timer->check, loop, check_ages, timer);
    if (max_age)
        timer_start(&timer->check, 0);
}

void age_timer_free(struct age_timer *timer)
{
    timer_free(&timer->check);
}
