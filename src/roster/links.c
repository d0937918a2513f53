/*
 * A round of probes. Each machine tries the next few in a ring, so the traffic grows with the job
 * and no faster. In a small job that is every pair; in a large one the kernel's word on the job's
 * own connections stands in for the rest.
 */
#include <stdlib.h>

#include "base/text.h"
#include "rules.h"

/* A `run` that has ended refuses connections, and a pod that has ended answers none. */
static bool may_be_probed(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    return holder->probe_port &&
           (!holder->dropped_at || (!holder->is_in_pod && !holder->report.has_ended));
}

static const char *address_of(const struct chief *chief, size_t rank)
{
    const char *address = chief->roster.members[rank].ip;
    return host_is_loopback(address) ? chief->roster.members[0].ip : address;
}

static struct machine *machine_at(const struct probe_round *round, const char *address)
{
    return table_get(&round->by_address, 0, text_hash(address, strlen(address)));
}

void links_begin_round(struct chief *chief)
{
    struct probe_round *round = &chief->probes;
    round->id = chief->now;
    round->machines = xcalloc(chief->roster.expected, sizeof *round->machines);
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        const char *address = address_of(chief, rank);
        if (!may_be_probed(chief, rank) || machine_at(round, address))
            continue;
        struct machine *machine = &round->machines[round->count++];
        machine->member = rank;
        table_put(&round->by_address, 0, text_hash(address, strlen(address)), machine);
    }
    round->awaited = round->count > 1 ? round->count : 0;
    chief->broadcast_revision += round->awaited != 0;
}

void links_end_round(struct chief *chief)
{
    struct probe_round *round = &chief->probes;
    for (size_t i = 0; i < round->count; i++)
        kept_set(&round->machines[i].results, NULL);
    free(round->machines);
    free(round->by_address.slots);
    *round = (struct probe_round){0};
}

static struct machine *machine_led_by(const struct chief *chief, size_t rank)
{
    struct machine *machine =
        chief->probes.count > 1 ? machine_at(&chief->probes, address_of(chief, rank)) : NULL;
    return machine && machine->member == rank ? machine : NULL;
}

ProbeOrder *chief_probe_order(const struct chief *chief, size_t rank, struct arena *arena)
{
    const struct probe_round *round = &chief->probes;
    const struct machine *own = machine_led_by(chief, rank);
    if (!own || own->results.message)
        return NULL;
    ProbeOrder *order = message_new(OUR_TYPE(probe_order), arena);
    order->round = round->id;
    order->targets = arena_array(arena, PROBED_PEERS, sizeof *order->targets);
    for (size_t step = 1; step < round->count && step <= PROBED_PEERS; step++) {
        size_t peer =
            round->machines[((size_t)(own - round->machines) + step) % round->count].member;
        ProbeTarget *target = message_new(OUR_TYPE(probe_order__target), arena);
        target->member = (uint32_t)peer;
        target->address = (char *)address_of(chief, peer);
        target->port = chief->holders[peer].probe_port;
        order->targets[order->n_targets++] = target;
    }
    return order;
}

/* Returns whether the link says anything about the network. */
static bool place_link(const struct chief *chief, size_t from, Link *link)
{
    const struct machine *peer = machine_at(&chief->probes, link->address);
    if (!peer || peer->member == from)
        return false;
    link->member = (uint32_t)peer->member;
    link->address = "";
    bool was_refused_by_absence =
        link->result == LINK(REFUSED) && chief->holders[peer->member].dropped_at;
    return link->result == LINK(CONNECTED) ||
           (link->result && may_be_probed(chief, peer->member) && !was_refused_by_absence);
}

/* A stuck connection says more than a probe of the same link that got through. */
static void keep_link(Probing *results, Link *link)
{
    size_t at = 0;
    while (at < results->n_links && results->links[at]->member != link->member)
        at++;
    results->n_links += at == results->n_links;
    results->links[at] = link;
}

void links_take_check_in(struct chief *chief, const CheckIn *check_in)
{
    const Probing *probing = check_in->probing;
    struct rank_holder *holder = &chief->holders[check_in->rank];
    holder->probe_port = probing ? (uint16_t)probing->port : 0;
    holder->is_in_pod = probing && probing->is_in_pod;
    chief->is_probeable |= holder->probe_port != 0;
    struct machine *own = machine_led_by(chief, check_in->rank);
    if (!probing || !own || own->results.message || probing->round != chief->probes.id)
        return;
    Link *links[2 * PROBED_PEERS];
    Probing results = ROLLCALL__V1__PROBING__INIT;
    results.links = links;
    for (size_t i = 0; i < probing->n_links && i < COUNT_OF(links); i++)
        if (place_link(chief, check_in->rank, probing->links[i]))
            keep_link(&results, probing->links[i]);
    kept_set(&own->results, &results);
    chief->probes.awaited--;
    chief->judging.is_stale = true;
}

void links_describe(const struct chief *chief, size_t rank, Evidence *evidence)
{
    const struct probe_round *round = &chief->probes;
    bool is_over = round->count > 1 && !chief->verdicts.probed_by;
    const struct machine *machine = is_over ? machine_at(round, address_of(chief, rank)) : NULL;
    if (!machine)
        return;
    SET(evidence, machine, (uint32_t)machine->member);
    const Probing *results = machine->member == rank ? machine->results.message : NULL;
    evidence->links = results ? results->links : NULL;
    evidence->n_links = results ? results->n_links : 0;
}
