/* We do the waiting and libmicrohttpd does the work: its own thread stalls at 128 ready sockets. */
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/limits.h"
#include "base/random.h"
#include "internal.h"

#define LAST_ANSWERS_TIME (300 * MILLISECOND)
#define MEMORY_RETURN_DELAY (2 * SECOND)

enum {
    CONNECTION_BUFFER_BYTES = 16 * KIB, /* bounds a request's headers */
    SILENCE_SECONDS = 30,
    SPARE_DESCRIPTORS = 192, /* for probes, DNS, the state directory and check-ins */
    CHURN_WORTH_RETURNING = 1 * MIB,
};

static void run_daemon(void *context)
{
    struct http_server *server = context;
    server->turn_began_at = clock_steady();
    backlog_serve_some(server);
    MHD_run(server->daemon);
    if (http_server_has_backlog(server))
        server_run_soon(server);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    if (MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES)
        timer_start_by(&server->daemon_due, milliseconds * MILLISECOND);
    else if (!server->stats.connections)
        timer_stop(&server->daemon_due);
    if (!server->stats.connections)
        timer_stop(&server->deadline_check);
}

static void on_daemon_ready(UNUSED evutil_socket_t fd, UNUSED short what, void *server)
{
    run_daemon(server);
}

void server_run_soon(struct http_server *server)
{
    timer_start_by(&server->daemon_due, 0);
}

static void return_memory(void *context)
{
    struct http_server *server = context;
    server->churn = 0;
    if (cache_sweep(server, false))
        timer_start(&server->memory_return, MEMORY_RETURN_DELAY);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* Only a burst starts the timer, so a quiet sidecar is never woken. */
void server_note_churn(struct http_server *server, size_t bytes)
{
    server->churn += bytes;
    if (server->churn >= CHURN_WORTH_RETURNING && !server->memory_return.due)
        timer_start(&server->memory_return, MEMORY_RETURN_DELAY);
}

static size_t raise_descriptor_limit(void)
{
    const rlim_t wanted = MAX_CONNECTIONS + 2 * MAX_HOSTS + SPARE_DESCRIPTORS;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < wanted) {
        limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    size_t usable = limit.rlim_cur < wanted ? limit.rlim_cur : wanted;
    return usable > 2 * SPARE_DESCRIPTORS ? usable - SPARE_DESCRIPTORS : usable / 2;
}

/* We decode the target ourselves, from the text as it was sent. */
static size_t leave_escaped(UNUSED void *context, UNUSED struct MHD_Connection *mhd, char *text)
{
    return strlen(text);
}

static int daemon_fd(const struct http_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

static bool start_daemon(struct http_server *server, struct error *err)
{
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO,
        0, NULL, NULL, exchange_step, server,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, server,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completed, server,
        MHD_OPTION_NOTIFY_CONNECTION, connection_on_event, server,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(2 * server->descriptor_capacity),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENCE_SECONDS,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        return fail(err, ERR_UNAVAILABLE, "libmicrohttpd would not start");
    server->daemon_ready = must(
        event_new(server->loop, daemon_fd(server), EV_READ | EV_PERSIST, on_daemon_ready, server));
    event_add(server->daemon_ready, NULL);
    return true;
}

struct http_server *http_server_start(struct event_base *loop, const struct http_config *config,
                                      struct error *err)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    server->loop = loop;
    server->config = *config;
    server->stats.answers = xcalloc(config->route_count + 1, sizeof *server->stats.answers);
    server->boot_id = random_number();
    proofs_forget(server);
    server->descriptor_capacity = raise_descriptor_limit();
    http_server_expect_owners(server, 0);
    hold_queue_init(&server->polls, loop);
    TAILQ_INIT(&server->backlog);
    timer_init(&server->daemon_due, loop, run_daemon, server);
    timer_init(&server->memory_return, loop, return_memory, server);
    if (connections_listen(server, err) && start_daemon(server, err))
        return server;
    http_server_stop(server);
    return NULL;
}

static void send_last_answers(struct http_server *server)
{
    uint64_t give_up_at = clock_steady() + LAST_ANSWERS_TIME;
    hold_release_all(server);
    backlog_resume_all(server);
    for (MHD_run(server->daemon); server->request_count && clock_steady() < give_up_at;
         MHD_run(server->daemon))
        poll(&(struct pollfd){.fd = daemon_fd(server), .events = POLLIN}, 1, 1);
}

void http_server_stop(struct http_server *server)
{
    server->is_stopping = true;
    connections_stop_listening(server);
    if (server->daemon) {
        send_last_answers(server);
        event_free(server->daemon_ready);
        MHD_stop_daemon(server->daemon);
    }
    cache_sweep(server, true);
    hold_queue_free(&server->polls);
    timer_free(&server->daemon_due);
    timer_free(&server->deadline_check);
    timer_free(&server->accept_pause);
    timer_free(&server->memory_return);
    free(server->stats.answers);
    free(server->sessions.slots);
    free(server);
}

int http_server_port(const struct http_server *server)
{
    return server->config.listen.port;
}

const struct http_stats *http_server_stats(const struct http_server *server)
{
    return &server->stats;
}

void http_server_expect_owners(struct http_server *server, size_t count)
{
    size_t wanted = MAX_CONNECTIONS + count;
    server->capacity = wanted < server->descriptor_capacity ? wanted : server->descriptor_capacity;
}

void http_server_review_polls(struct http_server *server)
{
    hold_queue_review(&server->polls);
}
