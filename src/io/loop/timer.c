#include "io/loop/timer.h"

#include "base/clock.h"

static void on_due(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct timer *timer = context;
    /* libevent reads a coarse clock, and may be a few milliseconds early. */
    uint64_t now = clock_steady();
    if (now < timer->due) {
        timer_start(timer, timer->due - now);
        return;
    }
    timer->due = 0;
    timer->fire(timer->context);
}

void timer_init(struct timer *timer, struct event_base *loop, void (*fire)(void *), void *context)
{
    *timer = (struct timer){must(evtimer_new(loop, on_due, timer)), 0, fire, context};
}

void timer_start(struct timer *timer, uint64_t delay)
{
    timer->due = clock_steady() + delay;
    uint64_t micros = (delay + 999) / 1000;
    struct timeval after = {(time_t)(micros / 1000000), (suseconds_t)(micros % 1000000)};
    evtimer_add(timer->event, &after);
}

void timer_start_by(struct timer *timer, uint64_t delay)
{
    if (!timer->due || clock_steady() + delay < timer->due)
        timer_start(timer, delay);
}

void timer_stop(struct timer *timer)
{
    if (timer->due)
        evtimer_del(timer->event);
    timer->due = 0;
}

void timer_free(struct timer *timer)
{
    if (timer->event)
        event_free(timer->event);
    *timer = (struct timer){0};
}
