/*
 * The library that carries the observer into Python; its source is in
 * src/evidence/observer/preload. It is served from our memory through /proc, so it needs no
 * directory and leaves nothing behind.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* Names both the library's file and the socket to which the observer reports. */
char *observer_name(uint64_t command_id, struct arena *arena);

/*
 * Serves the library for as long as this process lives, and returns the assignment of
 * OBSERVER_VARIABLE that leads to it. NULL if it cannot be served.
 */
char *observer_serve_library(uint64_t command_id, struct arena *arena);
