/* libmicrohttpd neither times out nor watches a suspended connection, so both are done here. */
#include <poll.h>

#include "internal.h"

static void release(struct http_connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct http_server *server = connection->server;
    TAILQ_REMOVE(&exchange->queue->held, connection, queue_link);
    LIST_REMOVE(connection, held_link);
    server->stats.held--;
    server->limited_held -= !exchange->queue->is_unlimited;
    exchange->queue = NULL;
    event_del(connection->hangup_watch);
    timer_stop(&connection->hold_timer);
    MHD_resume_connection(connection->mhd);
    server_run_soon(server);
}

static void on_expiry(void *context)
{
    struct http_connection *connection = context;
    connection->exchange.request.hold_expired = true;
    release(connection);
}

/* EV_CLOSED alone would miss a reset, and readable alone may be only a pipelined request. */
static void on_socket_event(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct http_connection *connection = context;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) != 1)
        return;
    connection->hung_up = true;
    release(connection);
}

bool http_check_hold(const struct http_request *request, const struct hold_queue *queue,
                     struct error *err)
{
    const struct http_server *server = request->connection->server;
    if (server->is_stopping)
        return fail(err, ERR_UNAVAILABLE, "the sidecar is stopping");
    /* Held connections cannot be closed to make room, so they must leave some. */
    size_t most = server->capacity - server->capacity / 8;
    if (server->stats.held >= most)
        return fail(err, ERR_UNAVAILABLE,
                    "the limit of %zu held requests, set by the limit on open files, is reached",
                    most);
    size_t limit = MAX_HELD_REQUESTS < most ? MAX_HELD_REQUESTS : most;
    if (!request->is_trusted)
        limit /= 2;
    if (!queue->is_unlimited && server->limited_held >= limit)
        return fail(err, ERR_UNAVAILABLE, "the limit of %zu held requests is reached", limit);
    return true;
}

bool http_hold(struct http_request *request, struct hold_queue *queue, uint64_t timeout,
               bool (*is_ready)(struct http_request *), struct error *err)
{
    if (!http_check_hold(request, queue, err))
        return false;
    struct http_connection *connection = request->connection;
    struct exchange *exchange = &connection->exchange;
    struct http_server *server = connection->server;
    if (!connection->hangup_watch) {
        connection->hangup_watch =
            must(event_new(server->loop, connection->fd, EV_READ | EV_CLOSED | EV_ET | EV_PERSIST,
                           on_socket_event, connection));
        timer_init(&connection->hold_timer, server->loop, on_expiry, connection);
    }
    event_add(connection->hangup_watch, NULL);

    uint64_t now = clock_steady();
    if (exchange->last_queue != queue) {
        exchange->hold_until = now + timeout;
        request->hold_expired = false;
    }
    exchange->last_queue = queue;
    if (timeout)
        timer_start(&connection->hold_timer,
                    exchange->hold_until > now ? exchange->hold_until - now : 0);

    request->was_held = true;
    exchange->queue = queue;
    exchange->is_ready = is_ready;
    TAILQ_INSERT_TAIL(&queue->held, connection, queue_link);
    LIST_INSERT_HEAD(&server->all_held, connection, held_link);
    server->stats.held++;
    server->limited_held += !queue->is_unlimited;
    connection_unlist(connection);
    MHD_suspend_connection(connection->mhd);
    return true;
}

static bool has_callers_waiting(const struct http_server *server)
{
    struct pollfd listener = {.fd = event_get_fd(server->listener_ready), .events = POLLIN};
    return http_server_has_backlog(server) || poll(&listener, 1, 0) == 1;
}

/*
 * News for thousands goes out over many turns of the loop. New connections go first, since they
 * bring probes and outcomes, and the kernel drops those that find its queue full.
 */
static void review(void *context)
{
    enum { RELEASES_PER_TURN = 256, PAUSE_MILLISECONDS = 200 };
    struct hold_queue *queue = context;
    size_t released = 0;
    for (struct http_connection *connection = TAILQ_FIRST(&queue->held), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, queue_link);
        if (!connection->exchange.is_ready(&connection->exchange.request))
            continue;
        release(connection);
        if (queue->is_unlimited && ++released == RELEASES_PER_TURN) {
            timer_start(&queue->review, has_callers_waiting(connection->server)
                                            ? PAUSE_MILLISECONDS * MILLISECOND
                                            : 0);
            return;
        }
    }
}

void hold_queue_init(struct hold_queue *queue, struct event_base *loop)
{
    *queue = (struct hold_queue){0};
    TAILQ_INIT(&queue->held);
    timer_init(&queue->review, loop, review, queue);
}

void hold_queue_free(struct hold_queue *queue)
{
    timer_free(&queue->review);
}

void hold_queue_review(struct hold_queue *queue)
{
    if (!TAILQ_EMPTY(&queue->held) && !queue->review.due)
        timer_start(&queue->review, 0);
}

void hold_queue_each(struct hold_queue *queue, void (*visit)(struct http_request *, void *),
                     void *context)
{
    for (struct http_connection *connection = TAILQ_FIRST(&queue->held), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, queue_link);
        visit(&connection->exchange.request, context);
    }
}

void hold_release_all(struct http_server *server)
{
    while (!LIST_EMPTY(&server->all_held))
        release(LIST_FIRST(&server->all_held));
}

bool http_is_held(const struct http_request *request)
{
    return request->connection->exchange.queue;
}
