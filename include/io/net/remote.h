/* The rollcall at --url or --collector, as its callers see it. */
#pragma once

#include "base/endpoint.h"
#include "io/net/client.h"
#include "io/net/token.h"

/* Each may be NULL: the URL for the default, and the others for none. */
struct remote_config {
    const char *url, *token, *token_file, *dns_server, *ca_file;
    bool is_collector; /* the flags are --collector and --collector-token */
};

struct remote {
    const char *url;
    bool is_collector;
    struct endpoint at;
    bool is_https;
    char *prefix; /* the URL's path, as under kubectl proxy */
    struct token token;
    struct greeting greeting; /* with a job, the token is proved and not sent */
    struct event_base *loop;
    bool owns_loop;
    bool is_interrupted; /* set by a callback, this ends any call or pause */
    struct resolver *resolver;
    struct client *client;

    /* The last answer to remote_call(). */
    int status; /* 0 if there was none */
    struct buf body;
    char *etag;
    char *reason; /* why it failed, fit to show; NULL for 2xx and 304 */
};

/* Call remote_close() either way. */
bool remote_open(struct remote *remote, struct remote_config config, struct error *err);
bool remote_open_on(struct remote *remote, struct event_base *loop, struct remote_config config,
                    struct error *err);
void remote_close(struct remote *remote);

/* Adds the prefix and the token, and sends the request through `client`. */
void remote_send(struct remote *remote, struct client *client, struct client_request request,
                 client_callback *callback, void *context);

/* Sends the request and runs the loop until it is answered. True for 2xx and 304. */
bool remote_call(struct remote *remote, struct client_request request);

/* Runs the loop for that long. */
void remote_pause(struct remote *remote, uint64_t duration);
