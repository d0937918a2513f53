/* One-shot timers on the event loop, in nanoseconds. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct timer {
    struct event *event;
    uint64_t due; /* on the steady clock; 0 while stopped */
    void (*fire)(void *context);
    void *context;
};

/* The timer must not move afterwards. */
void timer_init(struct timer *timer, struct event_base *loop, void (*fire)(void *), void *context);

/* A delay of 0 fires on the loop's next turn, after it has looked for I/O. */
void timer_start(struct timer *timer, uint64_t delay);

/* Starts it unless it is already due sooner. */
void timer_start_by(struct timer *timer, uint64_t delay);

void timer_stop(struct timer *timer);

/* Fine on a zeroed timer too. */
void timer_free(struct timer *timer);
