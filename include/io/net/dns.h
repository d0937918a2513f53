/* Names to addresses through c-ares, which honours /etc/hosts, search domains and ndots. */
#pragma once

#include <netinet/in.h>

#include "io/loop/timer.h"

#define NO_RECORD_HINT                                                                             \
    ". A pod that is not ready has a name only if its headless Service sets "                      \
    "publishNotReadyAddresses"

enum { LOOKUP_ADDRESSES = 4 };

struct resolver;

/* `servers` is IP[:PORT] to ask in place of resolv.conf's, or NULL. Reads no file yet. */
struct resolver *resolver_new(struct event_base *loop, const char *servers);
void resolver_free(struct resolver *resolver);
struct event_base *resolver_loop(const struct resolver *resolver);

/* What is known of one name. Asking again is rationed, so callers may ask as often as they like. */
struct lookup {
    char addresses[LOOKUP_ADDRESSES][INET6_ADDRSTRLEN];
    size_t count;
    const char *failure; /* why there are none; NULL until the first answer */
    bool has_no_record;

    struct resolver *resolver;
    char *host;
    struct query *query;
    uint64_t pause, ask_again_at;
    void (*on_answer)(void *context); /* may be called from within lookup_refresh() */
    void *context;
};

void lookup_init(struct lookup *lookup, struct resolver *resolver, const char *host,
                 void (*on_answer)(void *), void *context);

/* Asks, unless the host is an address, a query is under way, or the last one was too recent. */
void lookup_refresh(struct lookup *lookup);

void lookup_free(struct lookup *lookup);
