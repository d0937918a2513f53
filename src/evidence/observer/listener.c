#include "evidence/observer/listener.h"

#include <event2/listener.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "codec/codec.h"
#include "evidence/observer/library.h"

enum { MAX_REPORT_BYTES = 128 * KIB, MAX_CONNECTIONS = 64, SECONDS_TO_REPORT = 5 };

struct connection {
    struct observer_listener *listener;
    struct event *event; /* NULL while it is free */
    pid_t pid;
};

struct observer_listener {
    struct evconnlistener *acceptor;
    struct connection connections[MAX_CONNECTIONS];
    observation_handler *handler;
    void *context;
};

static void hang_up(struct connection *connection)
{
    if (!connection->event)
        return;
    int fd = event_get_fd(connection->event);
    event_free(connection->event);
    connection->event = NULL;
    close(fd);
}

static void on_report(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct connection *connection = context;
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *text = xmalloc(MAX_REPORT_BYTES + 1);
    ssize_t size = recv(fd, text, MAX_REPORT_BYTES, MSG_DONTWAIT);
    text[size > 0 ? size : 0] = '\0';
    struct error ignored;
    const Observation *observation = own_json_parse(OUR_TYPE(observation), text, &arena, &ignored);
    if (observation) {
        struct observer_orders orders = connection->listener->handler(connection->listener->context,
                                                                      connection->pid, observation);
        AUTO_BUF struct buf answer = {0};
        json_out_open(&answer, '{');
        json_put_int(&answer, "interval_ms", (int64_t)(orders.interval / MILLISECOND));
        json_put_bool(&answer, "wants_sample", orders.wants_sample);
        buf_putc(&answer, '}');
        send(fd, answer.data, answer.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    hang_up(connection);
}

static void on_accept(struct evconnlistener *acceptor, evutil_socket_t fd,
                      UNUSED struct sockaddr *address, UNUSED int size, void *context)
{
    struct observer_listener *listener = context;
    struct connection *connection = listener->connections, *end = connection + MAX_CONNECTIONS;
    while (connection < end && connection->event)
        connection++;
    struct ucred peer;
    if (connection == end ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid() || !peer.pid) {
        close(fd);
        return;
    }
    struct event_base *loop = evconnlistener_get_base(acceptor);
    *connection = (struct connection){
        listener, must(event_new(loop, fd, EV_READ, on_report, connection)), peer.pid};
    event_add(connection->event, &(struct timeval){.tv_sec = SECONDS_TO_REPORT});
    /* The last report of a command is then taken before the news that the command has ended. */
    if (recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
        on_report(fd, EV_READ, connection);
}

struct observer_listener *observer_listen(struct event_base *loop, uint64_t command_id,
                                          observation_handler *handler, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = observer_name(command_id, &arena);
    /* A name after a zero byte is abstract: it has no file. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return NULL;
    if (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0) {
        close(fd);
        return NULL;
    }
    struct observer_listener *listener = xmalloc(sizeof *listener);
    *listener = (struct observer_listener){.handler = handler, .context = context};
    listener->acceptor = must(evconnlistener_new(
        loop, on_accept, listener, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    return listener;
}

void observer_listener_free(struct observer_listener *listener)
{
    if (!listener)
        return;
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        hang_up(&listener->connections[i]);
    evconnlistener_free(listener->acceptor);
    free(listener);
}
