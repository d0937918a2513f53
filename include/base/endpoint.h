/* HOST:PORT as text, with an IPv6 address in brackets wherever a port follows it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { DEFAULT_PORT = 7655 };

struct endpoint {
    char host[256]; /* without brackets; empty in ":PORT" */
    int port;       /* -1 if the text had none */
};

/* HOST, HOST:PORT, :PORT, V6, [V6] or [V6]:PORT. The error does not name the flag or variable. */
bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err);

void buf_add_endpoint(struct buf *buf, const char *host, int port);

/* The URL by which this host reaches a server that listens there. */
void buf_add_local_url(struct buf *buf, const struct endpoint *at);

/* "localhost", 127.0.0.0/8 or ::1. No name is looked up. */
bool host_is_loopback(const char *host);
