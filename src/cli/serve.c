#include <signal.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli.h"
#include "cli/sidecar/sidecar.h"
#include "io/process/termination_log.h"

struct server {
    struct event_base *loop;
    struct sidecar *sidecar;
    bool is_stopping;
};

static void leave_loop(void *loop)
{
    event_base_loopbreak(loop);
}

/* A second signal cuts a chief's lingering short. */
static void on_signal(UNUSED evutil_socket_t number, UNUSED short what, void *context)
{
    struct server *server = context;
    if (server->is_stopping) {
        leave_loop(server->loop);
        return;
    }
    log_info("stopping");
    server->is_stopping = true;
    sidecar_stop(server->sidecar, leave_loop, server->loop);
}

int serve_main(struct options *options)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct server server = {.loop = loop_new()};
    struct event *signals[] = {must(evsignal_new(server.loop, SIGTERM, on_signal, &server)),
                               must(evsignal_new(server.loop, SIGINT, on_signal, &server))};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_add(signals[i], NULL);

    struct error err;
    int status;
    server.sidecar = sidecar_start(server.loop, &options->config, &err);
    if (server.sidecar) {
        event_base_dispatch(server.loop);
        AUTO_BUF struct buf failure = {0};
        sidecar_describe_failure(server.sidecar, &failure);
        if (failure.size) {
            termination_log_write(buf_text(&failure));
            print_error("%.*s", (int)strcspn(failure.data, "\n"), failure.data);
        }
        status = sidecar_free(server.sidecar) ? EXIT_SUCCESS : EXIT_FAILURE;
    } else {
        status = exit_with(&err);
    }

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_free(signals[i]);
    event_base_free(server.loop);
    return status;
}
