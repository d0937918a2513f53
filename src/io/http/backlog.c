/*
 * libmicrohttpd serves every ready connection before it returns, so thousands of requests would
 * make one turn of the loop last for seconds. They wait in line instead, and probes pass them.
 */
#include "internal.h"

#define LONGEST_TURN (20 * MILLISECOND)

/*
 * libmicrohttpd goes over every held connection to resume any, so fewer would be wasteful. It then
 * answers them all at once, so more would keep a probe waiting.
 */
enum { MOST_SERVED_PER_TURN = 256 };

static bool turn_is_spent(const struct http_server *server)
{
    return clock_steady() > server->turn_began_at + LONGEST_TURN;
}

bool http_defer_if_busy(struct http_request *request, deferred_work *work, void *context)
{
    struct http_connection *connection = request->connection;
    struct http_server *server = connection->server;
    struct exchange *exchange = &connection->exchange;
    bool is_busy = http_server_has_backlog(server) || turn_is_spent(server);
    if (!is_busy || exchange->work || server->is_stopping)
        return false;
    exchange->is_deferred = true;
    exchange->work = work;
    exchange->work_context = context;
    TAILQ_INSERT_TAIL(&server->backlog, connection, queue_link);
    /* A suspended connection cannot be closed to make room. */
    connection_unlist(connection);
    MHD_suspend_connection(connection->mhd);
    return true;
}

bool http_server_has_backlog(const struct http_server *server)
{
    return !TAILQ_EMPTY(&server->backlog);
}

static void resume(struct http_connection *connection)
{
    TAILQ_REMOVE(&connection->server->backlog, connection, queue_link);
    connection->exchange.is_deferred = false;
    connection_made_progress(connection, 0);
    MHD_resume_connection(connection->mhd);
}

/* The work comes first, because libmicrohttpd drops a resumed request whose caller has hung up. */
void backlog_serve_some(struct http_server *server)
{
    for (int i = 0; i < MOST_SERVED_PER_TURN && http_server_has_backlog(server); i++) {
        struct http_connection *connection = TAILQ_FIRST(&server->backlog);
        connection->exchange.work(&connection->exchange.request, connection->exchange.work_context);
        resume(connection);
        if (turn_is_spent(server))
            break;
    }
}

void backlog_resume_all(struct http_server *server)
{
    while (http_server_has_backlog(server))
        resume(TAILQ_FIRST(&server->backlog));
}
