/* The sidecar: every module, put together on one event loop. */
#pragma once

#include <event2/event.h>

#include "http/request.h"
#include "service/config.h"

struct service;

/* ERR_MALFORMED means a bad flag. `config` must outlive the service. */
struct service *service_start(struct event_base *loop, const struct config *config,
                              struct error *err);

/* Takes leave of the roster, which may take a chief up to --linger, and then calls `done`. */
void service_stop(struct service *service, void (*done)(void *), void *context);

/* The URL by which this host reaches it. */
const char *service_url(const struct service *service, struct arena *arena);

/* Adds the roster's first failure in words, if there is one. */
void service_describe_failure(const struct service *service, struct buf *out);

/* Answers whoever still waits, and writes the last snapshot. False if that could not be written. */
bool service_free(struct service *service);

extern const struct route service_routes[];
extern const size_t service_route_count;
