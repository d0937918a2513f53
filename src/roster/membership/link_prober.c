#include "link_prober.h"

#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/loop/worker.h"
#include "io/net/connections.h"
#include "io/net/peer.h"
#include "io/net/probe.h"
#include "io/net/socket.h"

/* Time for three tries of each link. */
#define PROBE_TIME (1250 * MILLISECOND)

struct link_prober {
    struct membership *membership;
    struct evconnlistener *listener;
    int port;

    struct kept order;
    struct prober *probes; /* NULL between rounds */
    struct probe *targets[PROBED_PEERS];
    size_t target_count;
    struct timer end;

    struct worker *worker;
    struct arena arena; /* the worker's, with `stuck`, while it is busy */
    struct text_list stuck;
};

static void publish(struct link_prober *prober, Link **links, size_t count)
{
    const ProbeOrder *order = prober->order.message;
    Probing probing = ROLLCALL__V1__PROBING__INIT;
    probing.port = (uint32_t)prober->port;
    probing.is_in_pod = is_in_pod();
    probing.round = order ? order->round : 0;
    probing.links = links;
    probing.n_links = count;
    kept_set(&prober->membership->workload.probing, &probing);
}

static Link *link_to(const char *address, Rollcall__V1__Link__Result result, struct arena *arena)
{
    Link *link = message_new(OUR_TYPE(link), arena);
    link->address = (char *)address;
    link->result = result;
    return link;
}

static void stop_probes(struct link_prober *prober)
{
    if (prober->probes)
        prober_free(prober->probes);
    prober->probes = NULL;
}

static void end_round(void *context)
{
    struct link_prober *prober = context;
    const ProbeOrder *order = prober->order.message;
    AUTO_ARENA struct arena arena = {0};
    Link *links[2 * PROBED_PEERS];
    size_t count = 0;
    for (size_t i = 0; i < prober->target_count; i++) {
        const struct probe_result *result = probe_result(prober->targets[i]);
        /* With no result at all, it was this process that did not get to run. */
        if (result->checked_at)
            links[count++] = link_to(order->targets[i]->address,
                                     result->is_open       ? LINK(CONNECTED)
                                     : result->was_refused ? LINK(REFUSED)
                                                           : LINK(UNANSWERED),
                                     &arena);
    }
    for (size_t i = 0; !worker_is_busy(prober->worker) && i < prober->stuck.count; i++)
        links[count++] = link_to(prober->stuck.items[i], LINK(STUCK), &arena);
    publish(prober, links, count);
    stop_probes(prober);
    membership_announce(prober->membership);
}

static void end_if_all_is_known(void *context)
{
    struct link_prober *prober = context;
    bool is_known = prober->probes && !worker_is_busy(prober->worker);
    for (size_t i = 0; is_known && i < prober->target_count; i++)
        is_known = probe_result(prober->targets[i])->is_open;
    if (is_known)
        timer_start(&prober->end, 0);
}

static void ask_kernel(void *context)
{
    struct link_prober *prober = context;
    arena_free(&prober->arena);
    prober->stuck = connections_list_stuck(PROBED_PEERS, &prober->arena);
}

void link_prober_take_order(struct link_prober *prober, const ProbeOrder *order)
{
    const ProbeOrder *last = prober ? prober->order.message : NULL;
    if (!prober || !order || (last && last->round == order->round))
        return;
    stop_probes(prober);
    kept_set(&prober->order, order);
    prober->probes = prober_new(prober->membership->parts.resolver, end_if_all_is_known, prober);
    prober->target_count = order->n_targets < PROBED_PEERS ? order->n_targets : PROBED_PEERS;
    for (size_t i = 0; i < prober->target_count; i++)
        prober->targets[i] = probe_acquire(prober->probes, order->targets[i]->address,
                                           (uint16_t)order->targets[i]->port);
    if (!worker_is_busy(prober->worker))
        worker_start(prober->worker, ask_kernel, end_if_all_is_known, prober);
    timer_start(&prober->end, PROBE_TIME);
}

/* The connection itself is the answer, so nothing is read or written. */
static void hang_up(UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                    UNUSED struct sockaddr *address, UNUSED int size, UNUSED void *context)
{
    close(fd);
}

struct link_prober *link_prober_new(struct membership *membership)
{
    struct endpoint at = {0};
    struct error ignored;
    int fd = socket_listen(&at, &ignored);
    if (fd < 0)
        return NULL;
    struct event_base *loop = membership->parts.loop;
    struct link_prober *prober = xmalloc(sizeof *prober);
    *prober = (struct link_prober){
        membership,
        must(evconnlistener_new(loop, hang_up, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                0, fd)),
        at.port, .worker = worker_new(loop)};
    timer_init(&prober->end, loop, end_round, prober);
    publish(prober, NULL, 0);
    return prober;
}

void link_prober_free(struct link_prober *prober)
{
    if (!prober)
        return;
    stop_probes(prober);
    worker_finish(prober->worker, PROBE_TIME);
    evconnlistener_free(prober->listener);
    timer_free(&prober->end);
    kept_set(&prober->order, NULL);
    if (!worker_free(prober->worker))
        return;
    arena_free(&prober->arena);
    free(prober);
}
