#include "runs/storage/lease_timer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "runs/lease.h"

struct lease_timer {
    struct store *store;
    struct timer check;
};

static void check_by(struct lease_timer *timer, uint64_t due)
{
    uint64_t now = clock_steady();
    if (due)
        timer_start_by(&timer->check, due > now ? due - now : 0);
}

static void check_leases(void *context)
{
    struct lease_timer *timer = context;
    check_by(timer, leases_expire(timer->store, clock_steady(), clock_wall()));
}

struct lease_timer *lease_timer_new(struct event_base *loop, struct store *store)
{
    struct lease_timer *timer = xcalloc(1, sizeof *timer);
    timer->store = store;
    timer_init(&timer->check, loop, check_leases, timer);
    return timer;
}

void lease_timer_free(struct lease_timer *timer)
{
    timer_free(&timer->check);
    free(timer);
}

void lease_timer_renew(struct lease_timer *timer, struct run *run)
{
    check_by(timer, lease_renew(timer->store, run, clock_steady()));
}

void lease_timer_review(struct lease_timer *timer)
{
    timer_start(&timer->check, 0);
}
