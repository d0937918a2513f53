/* The event loop, on which one thread runs everything that it owns. */
#pragma once

#include <event2/event.h>

struct event_base *loop_new(void);
