/*
 * What the machine's GPUs and links say of themselves. A child process asks, and nothing ever waits
 * for it or signals it: it ends when its input does.
 */
#pragma once

#include <event2/event.h>

#include "diagnosis/messages.h"

struct hardware_watch;

/*
 * NULL on a machine that has neither, and the functions below take NULL too. `command` may lead to
 * a Python. A driver that is silent for `patience` is reported.
 */
struct hardware_watch *hardware_watch_new(struct event_base *loop, const char *command,
                                          uint64_t patience,
                                          void (*on_change)(void *context, bool is_urgent),
                                          void *context);
void hardware_watch_free(struct hardware_watch *watch);

/* Something has gone wrong, so it looks now. */
void hardware_watch_refresh(struct hardware_watch *watch);

/* NULL if nothing is known. */
Hardware *hardware_watch_describe(const struct hardware_watch *watch, struct arena *arena);
