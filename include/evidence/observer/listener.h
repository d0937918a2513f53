/* The socket to which observers report. It takes connections only from our own user. */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "diagnosis/messages.h"

struct observer_orders {
    uint64_t interval; /* between its looks at the process */
    bool wants_sample;
};

typedef struct observer_orders observation_handler(void *context, pid_t pid,
                                                   const Observation *observation);

struct observer_listener;

/* NULL if the socket cannot be made. */
struct observer_listener *observer_listen(struct event_base *loop, uint64_t command_id,
                                          observation_handler *handler, void *context);
void observer_listener_free(struct observer_listener *listener);
