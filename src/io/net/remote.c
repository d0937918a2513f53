#include "io/net/remote.h"

#include <signal.h>
#include <stdlib.h>

#include "base/text.h"
#include "io/loop/loop.h"

static bool parse_url(struct remote *remote, struct url *url, struct error *err)
{
    if (!url_parse(remote->url, url, err))
        return fail(err, ERR_MALFORMED, "%s: expected http[s]://HOST[:PORT][/PATH], got \"%s\"",
                    remote->is_collector ? "--collector" : "--url", remote->url);
    remote->at = url->at;
    remote->is_https = url->is_https;
    remote->prefix = xstrdup(url->path);
    for (size_t length = strlen(remote->prefix); length && remote->prefix[length - 1] == '/';)
        remote->prefix[--length] = '\0';
    return true;
}

bool remote_open_on(struct remote *remote, struct event_base *loop, struct remote_config config,
                    struct error *err)
{
    *remote = (struct remote){.loop = loop,
                              .url = config.url ? config.url : "http://127.0.0.1:7655",
                              .is_collector = config.is_collector};
    struct url url;
    if (!parse_url(remote, &url, err))
        return false;
    if (!token_init(&remote->token, config.is_collector ? "--collector-token" : "--token",
                    config.token, config.token_file, err))
        return false;
    signal(SIGPIPE, SIG_IGN);

    remote->resolver = resolver_new(remote->loop, config.dns_server);
    remote->client = client_new_for(remote->resolver, &url, config.ca_file);
    return true;
}

bool remote_open(struct remote *remote, struct remote_config config, struct error *err)
{
    bool succeeded = remote_open_on(remote, loop_new(), config, err);
    remote->owns_loop = true;
    return succeeded;
}

void remote_close(struct remote *remote)
{
    if (remote->client) {
        client_free(remote->client);
        resolver_free(remote->resolver);
    }
    if (remote->owns_loop)
        event_base_free(remote->loop);
    token_free(&remote->token);
    buf_free(&remote->body);
    free(remote->prefix);
    free(remote->etag);
    free(remote->reason);
}

void remote_send(struct remote *remote, struct client *client, struct client_request request,
                 client_callback *callback, void *context)
{
    AUTO_FREE char *path = xasprintf("%s%s", remote->prefix, request.path);
    request.path = path;
    request.token = token_current(&remote->token);
    request.greeting = remote->greeting;
    client_send(client, &request, callback, context);
}

static void keep_answer(void *context, const struct client_answer *answer)
{
    struct remote *remote = context;
    remote->status = answer->status;
    remote->body.size = 0;
    buf_add(&remote->body, answer->body, answer->size);
    replace_text(&remote->etag, answer->etag);
    free(remote->reason);
    remote->reason = answer->status ? xstrdup(answer->reason)
                                    : xasprintf("cannot reach the %s at %s: %s",
                                                remote->is_collector ? "collector" : "sidecar",
                                                remote->url, answer->reason);
}

bool remote_call(struct remote *remote, struct client_request request)
{
    remote_send(remote, remote->client, request, keep_answer, remote);
    while (client_is_busy(remote->client) && !remote->is_interrupted)
        event_base_loop(remote->loop, EVLOOP_ONCE);
    if (client_is_busy(remote->client)) {
        client_disconnect(remote->client);
        keep_answer(remote, &(struct client_answer){.reason = "interrupted"});
    }
    return !remote->reason;
}

static void do_nothing(UNUSED void *context)
{
}

void remote_pause(struct remote *remote, uint64_t duration)
{
    struct timer timer;
    timer_init(&timer, remote->loop, do_nothing, NULL);
    timer_start(&timer, duration);
    while (timer.due && !remote->is_interrupted)
        event_base_loop(remote->loop, EVLOOP_ONCE);
    timer_free(&timer);
}
