/*
 * Accepting connections, and closing those that are too slow or in the way. A new connection always
 * gets in, at the cost of the one that has been silent longest, so nobody can shut a probe out.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/limits.h"
#include "internal.h"

/* The time for a request's headers, and for any transfer beyond what its size allows. */
#define STEP_TIME (30 * SECOND)
#define DEADLINE_CHECK_INTERVAL (5 * SECOND)

enum { SLOWEST_BYTES_PER_SECOND = 32 * KIB, CONNECTION_COST = 16 * KIB, FEW_CONNECTIONS = 16 };

/* A turn serves every open connection that is ready, so it takes in all that wait to be opened. */
enum { ACCEPTS_PER_TURN = 4096 };

/*
 * Left alone, the kernel takes 4 MiB of an answer in one write, which keeps probes waiting and is
 * charged to the pod. It doubles this figure, the most that a default net.core.wmem_max allows.
 */
enum { SEND_BUFFER_BYTES = 208 * KIB };

void connection_unlist(struct http_connection *connection)
{
    if (!connection->list)
        return;
    connection->server->stranger_count -= connection->list == &connection->server->strangers;
    TAILQ_REMOVE(connection->list, connection, link);
    connection->list = NULL;
}

void connection_allow_for(struct http_connection *connection, size_t bytes)
{
    connection->deadline += bytes * (SECOND / SLOWEST_BYTES_PER_SECOND);
}

void connection_made_progress(struct http_connection *connection, size_t bytes)
{
    struct http_server *server = connection->server;
    connection_unlist(connection);
    if (connection->owner || connection->is_closing)
        return;
    connection->list = connection->was_trusted ? &server->trusted : &server->strangers;
    server->stranger_count += !connection->was_trusted;
    TAILQ_INSERT_TAIL(connection->list, connection, link);
    connection->deadline = clock_steady() + STEP_TIME;
    connection_allow_for(connection, bytes);
    if (!server->deadline_check.due)
        timer_start(&server->deadline_check, DEADLINE_CHECK_INTERVAL);
}

/* libmicrohttpd owns the socket. It sees the end of the stream, and cleans up. */
static void start_closing(struct http_connection *connection)
{
    connection_unlist(connection);
    connection->is_closing = true;
    connection->server->closing_count++;
    shutdown(connection->fd, SHUT_RDWR);
}

static void close_overdue(struct connection_list *list, uint64_t now)
{
    for (struct http_connection *connection = TAILQ_FIRST(list), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->deadline < now)
            start_closing(connection);
    }
}

static void check_deadlines(void *context)
{
    struct http_server *server = context;
    close_overdue(&server->strangers, clock_steady());
    close_overdue(&server->trusted, clock_steady());
    if (server->stranger_count || !TAILQ_EMPTY(&server->trusted))
        timer_start(&server->deadline_check, DEADLINE_CHECK_INTERVAL);
}

/* Strangers go first, but not the newest of them, which may be a probe about to be read. */
static void make_room(struct http_server *server)
{
    if (server->stats.connections - server->closing_count < server->capacity)
        return;
    struct http_connection *victim = TAILQ_FIRST(&server->trusted);
    if (!victim || server->stranger_count > server->capacity / 16)
        victim = TAILQ_FIRST(&server->strangers);
    if (victim) {
        start_closing(victim);
        server->stats.evicted++;
    }
}

/* A connection that makes way keeps its descriptor until the next turn, so only a few may. */
static bool may_accept(const struct http_server *server, int accepted)
{
    return accepted <
           (server->stats.connections < server->capacity ? ACCEPTS_PER_TURN : FEW_CONNECTIONS);
}

static void on_listener_ready(evutil_socket_t listener, UNUSED short what, void *context)
{
    struct http_server *server = context;
    for (int i = 0; may_accept(server, i); i++) {
        union socket_address peer;
        socklen_t size = sizeof peer;
        int fd = accept4(listener, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
            event_del(server->listener_ready);
            timer_start(&server->accept_pause, 50 * MILLISECOND);
        }
        if (fd < 0)
            break;
        make_room(server);
        MHD_add_connection(server->daemon, fd, &peer.any, size);
    }
    server_run_soon(server);
}

static void resume_accepting(void *context)
{
    struct http_server *server = context;
    event_add(server->listener_ready, NULL);
}

bool connections_listen(struct http_server *server, struct error *err)
{
    TAILQ_INIT(&server->strangers);
    TAILQ_INIT(&server->trusted);
    timer_init(&server->deadline_check, server->loop, check_deadlines, server);
    timer_init(&server->accept_pause, server->loop, resume_accepting, server);
    int fd = socket_listen(&server->config.listen, err);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    server->listener_ready =
        must(event_new(server->loop, fd, EV_READ | EV_PERSIST, on_listener_ready, server));
    resume_accepting(server);
    return true;
}

void connections_stop_listening(struct http_server *server)
{
    if (!server->listener_ready)
        return;
    int fd = event_get_fd(server->listener_ready);
    event_free(server->listener_ready);
    close(fd);
}

static struct http_connection *open_connection(struct http_server *server,
                                               struct MHD_Connection *mhd)
{
    struct http_connection *connection = xcalloc(1, sizeof *connection);
    connection->server = server;
    connection->mhd = mhd;
    connection->fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    const struct sockaddr *peer =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    union socket_address address = {0};
    memcpy(&address, peer, peer->sa_family == AF_INET ? sizeof address.v4 : sizeof address.v6);
    socket_address_text(&address, connection->address);
    server->stats.connections++;
    connection_made_progress(connection, 0);
    return connection;
}

static void close_connection(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    struct connection_owner *owner = connection->owner;
    exchange_reset(connection);
    if (owner) {
        owner->connection = NULL;
        if (!server->is_stopping)
            owner->on_close(owner, connection->hung_up);
    }
    connection_unlist(connection);
    server->closing_count -= connection->is_closing;
    /* A few connections reuse each other's memory. Only a crowd leaves any to return. */
    if (--server->stats.connections > FEW_CONNECTIONS)
        server_note_churn(server, CONNECTION_COST);
    if (connection->hangup_watch)
        event_free(connection->hangup_watch);
    timer_free(&connection->hold_timer);
    free(connection);
}

void connection_on_event(void *server, struct MHD_Connection *mhd, void **context,
                         enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *context = open_connection(server, mhd);
    else
        close_connection(*context);
}

void http_own_connection(struct http_request *request, struct connection_owner *owner)
{
    struct http_connection *connection = request->connection;
    if (connection->owner == owner)
        return;
    http_disown_connection(owner);
    if (connection->owner)
        connection->owner->connection = NULL;
    connection->owner = owner;
    connection->owned_route = request->route;
    owner->connection = connection;
    connection_unlist(connection);
}

void http_disown_connection(struct connection_owner *owner)
{
    struct http_connection *connection = owner->connection;
    if (!connection)
        return;
    owner->connection = NULL;
    connection->owner = NULL;
    connection->owned_route = NULL;
    if (!connection->exchange.queue && !connection->exchange.is_deferred)
        connection_made_progress(connection, 0);
}
