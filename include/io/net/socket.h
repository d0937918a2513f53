#pragma once

#include <netinet/in.h>

#include "base/endpoint.h"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* False unless `host` is a numeric address. */
bool socket_address_parse(const char *host, int port, union socket_address *address);

/* An IPv4 address that arrived on an IPv6 socket is spelled as IPv4. */
void socket_address_text(const union socket_address *address, char text[INET6_ADDRSTRLEN]);

/* A non-blocking listener, or -1. An empty host is every address. Port 0 is filled in. */
int socket_listen(struct endpoint *at, struct error *err);
