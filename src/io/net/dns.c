#include "io/net/dns.h"

#include <ares.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/random.h"
#include "io/net/socket.h"

/* Newer c-ares deprecates calls that the oldest release we support has no other form of. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define FIRST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (4 * SECOND)

struct dns_socket {
    LIST_ENTRY(dns_socket) link;
    struct event *event;
};

struct resolver {
    struct event_base *loop;
    const char *servers;
    ares_channel channel;
    LIST_HEAD(, dns_socket) sockets;
    struct timer timeout;
};

/* c-ares cannot cancel one query, so a query outlives a lookup that is freed. */
struct query {
    struct lookup *lookup;
};

static void schedule_timeout(struct resolver *resolver)
{
    struct timeval space;
    const struct timeval *left = ares_timeout(resolver->channel, NULL, &space);
    if (left)
        timer_start(&resolver->timeout,
                    (uint64_t)left->tv_sec * SECOND + (uint64_t)left->tv_usec * 1000);
    else
        timer_stop(&resolver->timeout);
}

static void on_socket_ready(evutil_socket_t fd, short what, void *context)
{
    struct resolver *resolver = context;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    schedule_timeout(resolver);
}

static void on_timeout(void *resolver)
{
    on_socket_ready(ARES_SOCKET_BAD, 0, resolver);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct resolver *resolver = context;
    struct dns_socket *watched;
    LIST_FOREACH (watched, &resolver->sockets, link) {
        if (event_get_fd(watched->event) == fd) {
            LIST_REMOVE(watched, link);
            event_free(watched->event);
            free(watched);
            break;
        }
    }
    if (!readable && !writable)
        return;
    short events = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    watched = xmalloc(sizeof *watched);
    watched->event = must(event_new(resolver->loop, fd, events, on_socket_ready, resolver));
    event_add(watched->event, NULL);
    LIST_INSERT_HEAD(&resolver->sockets, watched, link);
}

static int open_channel(struct resolver *resolver)
{
    if (resolver->channel)
        return ARES_SUCCESS;
    struct ares_options options = {.sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = resolver,
                                   .timeout = 1000,
                                   .tries = 2};
    int given = ARES_OPT_SOCK_STATE_CB | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES;
#ifdef ARES_OPT_QUERY_CACHE
    /* A cached "no such name" would hide from a wait the record that it is waiting for. */
    options.qcache_max_ttl = 0;
    given |= ARES_OPT_QUERY_CACHE;
#endif
    int status = ares_init_options(&resolver->channel, &options, given);
    if (status == ARES_SUCCESS && resolver->servers)
        status = ares_set_servers_ports_csv(resolver->channel, resolver->servers);
    if (status != ARES_SUCCESS && resolver->channel) {
        ares_destroy(resolver->channel);
        resolver->channel = NULL;
    }
    return status;
}

struct resolver *resolver_new(struct event_base *loop, const char *servers)
{
    struct resolver *resolver = xmalloc(sizeof *resolver);
    *resolver = (struct resolver){.loop = loop, .servers = servers};
    timer_init(&resolver->timeout, loop, on_timeout, resolver);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver->channel)
        ares_destroy(resolver->channel);
    timer_free(&resolver->timeout);
    free(resolver);
}

struct event_base *resolver_loop(const struct resolver *resolver)
{
    return resolver->loop;
}

static void take_answer(struct lookup *lookup, int status, const struct ares_addrinfo *found)
{
    lookup->has_no_record = status == ARES_ENOTFOUND || status == ARES_ENODATA;
    /* While DNS itself is in trouble, the last addresses are the best that we have. */
    if (status == ARES_SUCCESS || lookup->has_no_record)
        lookup->count = 0;
    for (const struct ares_addrinfo_node *node = found ? found->nodes : NULL;
         node && lookup->count < LOOKUP_ADDRESSES; node = node->ai_next) {
        union socket_address address = {0};
        memcpy(&address, node->ai_addr, node->ai_addrlen);
        socket_address_text(&address, lookup->addresses[lookup->count++]);
    }
    lookup->has_no_record |= status == ARES_SUCCESS && !lookup->count;
    lookup->failure = lookup->has_no_record ? "no DNS record" : ares_strerror(status);

    /* The jitter keeps pods that started together from asking together. */
    lookup->ask_again_at = clock_steady() + lookup->pause / 2 + random_number() % lookup->pause;
    if (lookup->pause < LONGEST_PAUSE)
        lookup->pause *= 2;
    lookup->query = NULL;
    lookup->on_answer(lookup->context);
}

static void on_query_done(void *context, int status, UNUSED int timeouts,
                          struct ares_addrinfo *found)
{
    AUTO_FREE struct query *query = context;
    if (query->lookup)
        take_answer(query->lookup, status, found);
    if (found)
        ares_freeaddrinfo(found);
}

void lookup_init(struct lookup *lookup, struct resolver *resolver, const char *host,
                 void (*on_answer)(void *), void *context)
{
    *lookup = (struct lookup){.resolver = resolver,
                              .host = xstrdup(host),
                              .pause = FIRST_PAUSE,
                              .on_answer = on_answer,
                              .context = context};
    union socket_address address;
    if (socket_address_parse(host, 0, &address)) {
        socket_address_text(&address, lookup->addresses[lookup->count++]);
        lookup->ask_again_at = UINT64_MAX;
    }
}

void lookup_refresh(struct lookup *lookup)
{
    if (lookup->query || clock_steady() < lookup->ask_again_at)
        return;
    struct resolver *resolver = lookup->resolver;
    int status = open_channel(resolver);
    if (status != ARES_SUCCESS) {
        take_answer(lookup, status, NULL);
        return;
    }
    lookup->query = xmalloc(sizeof *lookup->query);
    lookup->query->lookup = lookup;
    struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(resolver->channel, lookup->host, NULL, &hints, on_query_done, lookup->query);
    schedule_timeout(resolver);
}

void lookup_free(struct lookup *lookup)
{
    if (lookup->query)
        lookup->query->lookup = NULL;
    free(lookup->host);
}
