/* What a handler sees: a request, and the ways to answer it or to hold it. */
#pragma once

#include <jansson.h>
#include <netinet/in.h>
#include <sys/queue.h>

#include "base/buf.h"
#include "io/http/access.h"
#include "io/http/target.h"
#include "io/loop/timer.h"

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"
#define TYPE_PROTOBUF "application/x-protobuf"

struct http_request;
struct http_connection;

/* Replies, or holds the request, or fails; the error is then sent as problem+json. */
typedef bool http_handler(struct http_request *request, struct error *err);

struct route {
    const char *method;
    const char *pattern; /* {name} is one segment; {name...} is all the rest */
    enum access_level level;
    const char *query; /* the parameters that it takes, with spaces between; NULL for any */
    http_handler *handle;
    /*
     * If set, a number that changes whenever the answer does. The route then has ETags and ?wait=,
     * and its answer is cached. 0 bypasses all that, as for a run that does not exist.
     */
    uint64_t (*version)(struct http_request *request);
    bool takes_import;   /* its body may be as large as all state */
    http_handler *guard; /* if set, it is called instead, and calls `handle` when it sees fit */
    bool serves_teams;   /* it keeps to the request's `team` */
};

struct http_request {
    void *context; /* the server's */
    struct http_connection *connection;
    struct arena arena; /* lasts as long as the request */
    struct target target;
    const struct route *route;
    struct buf body;
    bool is_trusted;   /* false for a caller that only --public-read or an open route let in */
    bool may_write;    /* also false for a caller with the read token or the push token */
    const char *team;  /* the only namespace that the caller may touch, or NULL */
    bool was_held;     /* the handler is being called again */
    bool hold_expired; /* because the time ran out */

    /* Set by a handler that was held, if its answer is of an earlier version than the route's. */
    uint64_t answer_version;

    void *state; /* the handler's, from one call to the next */
    void (*free_state)(void *state);
};

const char *http_header(const struct http_request *request, const char *name);
const char *http_query(const struct http_request *request, const char *name);
const char *http_peer_address(const struct http_request *request);
void http_local_address(const struct http_request *request, char address[INET6_ADDRSTRLEN]);
bool http_accepts_protobuf(const struct http_request *request);

/* The body as a JSON object; no body counts as {}. */
json_t *http_json_body(const struct http_request *request, struct error *err);

/* Leaves *duration alone if the parameter is absent. */
bool http_query_duration(const struct http_request *request, const char *name, uint64_t *duration,
                         struct error *err);

/* These return true, for a handler to return. The first takes the buffer's contents. */
bool http_reply(struct http_request *request, unsigned status, const char *type, struct buf *body);
bool http_reply_static(struct http_request *request, const char *type, const void *bytes,
                       size_t size);

/* Bytes that several answers may send. They count against the budget until the last has done so. */
struct shared_body;

struct http_server;
struct shared_body *shared_body_new(struct http_server *server, struct buf *bytes);
struct shared_body *shared_body_retain(struct shared_body *body);
void shared_body_release(struct shared_body *body);
bool http_reply_shared(struct http_request *request, unsigned status, const char *type,
                       struct shared_body *body);

/*
 * Takes that much of the one budget for bodies and answers under way, or fails. A request's body is
 * reserved for it until it is answered, even if its handler takes or frees the bytes.
 */
bool http_reserve(struct http_server *server, size_t bytes, struct error *err);
void http_unreserve(struct http_server *server, size_t bytes);

/* Ends the request with no answer, for when any answer might be untrue. Returns true. */
bool http_hang_up(struct http_request *request);

/* After a reply. */
void http_add_header(struct http_request *request, const char *name, const char *value);

/* Requests that wait for the same kind of news. */
struct hold_queue {
    TAILQ_HEAD(, http_connection) held;
    struct timer review;
    bool is_unlimited; /* its owner bounds it, so it does not count against the limit on holds */
};

void hold_queue_init(struct hold_queue *queue, struct event_base *loop);
void hold_queue_free(struct hold_queue *queue);

/* Has each request's `is_ready` asked, once for any number of calls in one turn of the loop. */
void hold_queue_review(struct hold_queue *queue);

void hold_queue_each(struct hold_queue *queue, void (*visit)(struct http_request *, void *),
                     void *context);

/*
 * Calls the handler again when `is_ready`, or when `timeout` (0 for none) has passed since the
 * first hold in this queue. A reply that has been made is kept until then. Fails if too many are
 * held, or the server is stopping.
 */
bool http_hold(struct http_request *request, struct hold_queue *queue, uint64_t timeout,
               bool (*is_ready)(struct http_request *), struct error *err);

/* Fails as http_hold() would. */
bool http_check_hold(const struct http_request *request, const struct hold_queue *queue,
                     struct error *err);
bool http_is_held(const struct http_request *request);

typedef void deferred_work(struct http_request *request, void *context);

/*
 * Keeps probes quick when thousands send a request at once. If this returns true, so must the
 * handler. In the request's turn `work` is done, even if the caller has hung up meanwhile, and then
 * the handler is called again.
 */
bool http_defer_if_busy(struct http_request *request, deferred_work *work, void *context);

/* Something whose life is tied to a connection, such as a member of the roster. */
struct connection_owner {
    struct http_connection *connection; /* NULL while it has none */
    /* `hung_up` if the peer closed it during a hold, and so was there until this moment. */
    void (*on_close)(struct connection_owner *owner, bool hung_up);
};

/*
 * Ties the owner to this request's connection in place of any other. That connection is never
 * closed to make room, and stays trusted for this route, so it outlasts a rotation of the token.
 */
void http_own_connection(struct http_request *request, struct connection_owner *owner);
void http_disown_connection(struct connection_owner *owner);

/* For an open route: whether a private one would let this caller write. */
bool http_would_trust(struct http_request *request, struct error *err);

/* What callers prove their requests against; see io/net/proof.h. */
const char *http_challenge(const struct http_request *request);
