/* libmicrohttpd on our event loop. */
#pragma once

#include "base/endpoint.h"
#include "io/http/request.h"

enum {
    MAX_CONNECTIONS = 4096,
    MAX_HELD_REQUESTS = 2048,
    STATUS_CLASSES = 6,
};

struct http_config {
    struct endpoint listen;
    struct access_policy access;
    const struct route *routes;
    size_t route_count;
    size_t max_import_bytes;
    void *context;
};

struct http_stats {
    size_t connections, held;
    uint64_t evicted;
    /* By route, then status / 100. One more row counts the requests that matched no route. */
    uint64_t (*answers)[STATUS_CLASSES];
};

struct http_server;

struct http_server *http_server_start(struct event_base *loop, const struct http_config *config,
                                      struct error *err);

/* Answers the held requests with 503, gives answers a moment to leave, and frees the server. */
void http_server_stop(struct http_server *server);

int http_server_port(const struct http_server *server);
const struct http_stats *http_server_stats(const struct http_server *server);

/* Makes room for that many owned connections beyond MAX_CONNECTIONS, if descriptors allow. */
void http_server_expect_owners(struct http_server *server, size_t count);

/* Some route's version may have changed: looks over the requests held by ?wait=. */
void http_server_review_polls(struct http_server *server);

/* Whether requests that were deferred are still waiting for their turn. */
bool http_server_has_backlog(const struct http_server *server);
