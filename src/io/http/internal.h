/* What the files of the HTTP layer share. */
#pragma once

#include <microhttpd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/table.h"
#include "io/http/server.h"
#include "io/net/proof.h"
#include "io/net/socket.h"

/* A small transfer is let through even when the budget is spent. */
enum { CACHED_ANSWERS = 64, ETAG_BYTES = 64, SMALL_TRANSFER_BYTES = 16 * KIB };

struct cached_answer {
    uint64_t key, version, last_used;
    char *resource;
    unsigned variant;
    char etag[ETAG_BYTES];
    struct MHD_Response *full, *not_modified;
    size_t size;
    bool is_recent;
};

TAILQ_HEAD(connection_list, http_connection);

struct http_server {
    struct event_base *loop;
    struct http_config config;
    struct http_stats stats;
    struct MHD_Daemon *daemon;
    struct event *daemon_ready, *listener_ready;
    struct timer daemon_due, deadline_check, accept_pause, memory_return;
    bool is_stopping;

    /* Connections that may be closed to make room, longest silent first. */
    struct connection_list strangers, trusted;
    size_t stranger_count, closing_count;
    size_t capacity, descriptor_capacity;

    LIST_HEAD(, http_connection) all_held;
    size_t limited_held;
    struct hold_queue polls;

    struct connection_list backlog; /* deferred requests, oldest first */
    uint64_t turn_began_at;

    size_t request_count;                /* begun and not yet completed */
    size_t reserved_bytes, answer_bytes; /* together, what is under way */
    size_t churn; /* roughly, the bytes freed since memory was last returned */

    struct cached_answer cache[CACHED_ANSWERS];
    uint64_t cache_uses, boot_id;

    char challenge[NONCE_SIZE];
    struct table sessions; /* the highest count that each has proved with that challenge */
};

/* One request and its answer. Zeroed between requests. */
struct exchange {
    struct http_request request;
    const char *uri;
    bool has_headers, is_preflight;
    unsigned origin_number; /* among --allow-origin, from 1; 0 if it is from none of them */
    size_t max_body, reserved_bytes;
    struct error *refusal; /* decided early, and sent once the body has been drained */
    const char *allow;

    struct MHD_Response *response;
    bool response_is_cached;
    unsigned status;
    size_t response_size;

    struct hold_queue *queue; /* set while held */
    const struct hold_queue *last_queue;
    bool (*is_ready)(struct http_request *request);
    uint64_t hold_until, held_version;

    bool is_deferred;
    deferred_work *work; /* set once it has been deferred */
    void *work_context;
};

struct http_connection {
    struct http_server *server;
    struct MHD_Connection *mhd;
    int fd;
    char address[INET6_ADDRSTRLEN];
    const struct route *last_plain_route;

    struct connection_list *list; /* NULL while held, owned or closing */
    TAILQ_ENTRY(http_connection) link;
    uint64_t deadline;
    bool was_trusted, is_closing, hung_up;
    bool is_neighbours; /* it has been seen to come from our own user */

    struct connection_owner *owner;
    const struct route *owned_route;

    TAILQ_ENTRY(http_connection) queue_link;
    LIST_ENTRY(http_connection) held_link;
    struct event *hangup_watch;
    struct timer hold_timer;

    struct exchange exchange;
};

/* proofs.c */
void proofs_forget(struct http_server *server);
bool proofs_accept(struct http_server *server, const char *header, struct error *err);

/* server.c */
void server_run_soon(struct http_server *server);
void server_note_churn(struct http_server *server, size_t bytes);

/* connection.c */
bool connections_listen(struct http_server *server, struct error *err);
void connections_stop_listening(struct http_server *server);
void connection_on_event(void *server, struct MHD_Connection *mhd, void **context,
                         enum MHD_ConnectionNotificationCode event);
/* Restarts its time limit, allowing for `bytes` to be sent. */
void connection_made_progress(struct http_connection *connection, size_t bytes);
void connection_allow_for(struct http_connection *connection, size_t bytes);
void connection_unlist(struct http_connection *connection);

/* exchange.c */
void *exchange_begin(void *server, const char *uri, struct MHD_Connection *mhd);
enum MHD_Result exchange_step(void *server, struct MHD_Connection *mhd, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **context);
void exchange_on_completed(void *server, struct MHD_Connection *mhd, void **context,
                           enum MHD_RequestTerminationCode how);
void exchange_reset(struct http_connection *connection);

/* budget.c */
bool budget_has_room(const struct http_server *server, size_t bytes, struct error *err);

/* router.c */
bool router_resolve(struct exchange *exchange, const struct http_config *config, const char *method,
                    struct error *err);

/* reply.c */
void reply_with_problem(struct exchange *exchange, const struct error *err);
void reply_discard(struct exchange *exchange);

/* hold.c */
void hold_release_all(struct http_server *server);

/* backlog.c */
void backlog_serve_some(struct http_server *server);
void backlog_resume_all(struct http_server *server);

/* cache.c */
bool cache_answer(struct http_request *request, struct error *err);
/* Drops every answer, or those unused since the last sweep. Returns whether much is left. */
bool cache_sweep(struct http_server *server, bool drop_all);
