/* One request and its answer over a TLS connection of their own, through Mbed TLS. */
#pragma once

#include <stdbool.h>

#include <event2/event.h>

#include "base/buf.h"

/* The certificates to trust, which are read when they are first needed. */
struct tls_trust;

/* `ca_file` is NULL for the system's. */
struct tls_trust *tls_trust_new(const char *ca_file);
void tls_trust_free(struct tls_trust *trust);

struct tls_request {
    const char *host, *address;
    int port;
    const struct buf *bytes;
    /* Called as the answer grows. It returns whether that is all, or too much. */
    bool (*has_enough)(void *context, const struct buf *answer);
    /* Called once, from the loop. `failure` is NULL if the answer has ended. It may free the call.
     */
    void (*on_end)(void *context, struct buf *answer, const char *failure);
    void *context;
};

struct tls_call;

struct tls_call *tls_call_new(struct event_base *loop, struct tls_trust *trust,
                              const struct tls_request *request);

/* Takes NULL too. */
void tls_call_free(struct tls_call *call);
