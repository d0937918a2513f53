/* Gathers what `run` can see of its command into one piece of evidence, as that changes. */
#pragma once

#include "census.h"
#include "observer/tracker.h"
#include "shared.h"

struct attachment;
struct collector;

/* `send` is given each new state of the evidence, and told whether the chief should hear at once.
 */
struct collector *collector_new(struct event_base *loop, struct shared *shared,
                                struct attachment *attachment,
                                void (*send)(void *context, const Evidence *, bool is_urgent),
                                void *context);
void collector_free(struct collector *collector);

/* Starts to take the reports of observers. Returns what keeps them, which the collector owns. */
struct tracker *collector_observe(struct collector *collector, uint64_t stall_after);

/* The runner has woken us: there may be output, a command or a signal. */
void collector_poll(struct collector *collector);

/* The command has ended. Reads the rest of its output, and sends the last evidence. */
void collector_finish(struct collector *collector);

/* NULL until the command has started. */
struct census *collector_census(const struct collector *collector);

/* Notes that what follows is our own doing, and ends the command's whole tree. */
void collector_stop_command(struct collector *collector, uint64_t kill_after);

/* The last lines of the command's stderr. */
void collector_add_tail(const struct collector *collector, struct buf *out);
