/* HTTP requests to one server, one at a time, over one kept-alive connection. */
#pragma once

#include "base/buf.h"
#include "io/net/dns.h"
#include "io/net/proof.h"
#include "io/net/url.h"

struct client;

struct client_request {
    const char *path;
    const char *body;      /* makes it a POST */
    size_t protobuf_size;  /* of a body that is protobuf, and not text */
    size_t largest_answer; /* 0 for any */
    const char *token, *etag;
    uint64_t timeout; /* 0 for none */
    /* If it has a job, the token is proved and not sent, once the other end has proved it too. */
    struct greeting greeting;
    const struct client *sibling; /* while this one is connected, its greeting stands for ours */
};

/* Valid until the callback returns. */
struct client_answer {
    int status; /* 0 if there was no answer */
    /* For any status but 2xx and 304: what went wrong, and the problem's code if it has one. */
    const char *reason, *code;
    bool has_no_record;
    bool is_to_hello; /* the request itself was not sent */
    bool was_dropped; /* the other end closed the connection without answering */
    const char *body, *etag;
    size_t size;
};

typedef void client_callback(void *context, const struct client_answer *answer);

struct client *client_new(struct resolver *resolver, const char *host, int port);

/* Over https each request has a connection of its own. `ca_file` is NULL for the system's roots. */
struct client *client_new_for(struct resolver *resolver, const struct url *url,
                              const char *ca_file);
void client_free(struct client *client);

/*
 * Abandons any request under way, with its connection. The callback is called once, never from
 * within this call, and may send again or free the client.
 */
void client_send(struct client *client, const struct client_request *request,
                 client_callback *callback, void *context);

bool client_is_busy(const struct client *client);

/* Abandons any request under way, and closes the connection. */
void client_disconnect(struct client *client);
