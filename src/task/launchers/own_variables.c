/* Variables that the user has set: those that their command will go by, and those that clash. */
#include <stdlib.h>

#include "base/endpoint.h"
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

/* A Service named "master" makes MASTER_PORT a link, which is nobody's choice. */
static const char *chosen(struct detection *d, const char *name)
{
    const char *value = lookup(d, name);
    return value && !text_after(value, "tcp://") ? value : NULL;
}

static bool is_replaceable(const struct fact *fact)
{
    return !fact->source || (*fact->source != '-' && !text_after(fact->source, "PET_"));
}

static bool is_loopback_among_nodes(struct detection *d)
{
    const char *address = chosen(d, "MASTER_ADDR");
    return address && host_is_loopback(address) && d->facts.num_nodes.number > 1;
}

void take_own_coordinator(struct detection *d)
{
    struct facts *f = &d->facts;
    if (d->launcher && d->launcher->traits & CHOOSES_PORT)
        return;
    if (chosen(d, "MASTER_PORT") && is_replaceable(&f->coordinator_port)) {
        f->coordinator_port = (struct fact){.number = UNKNOWN};
        take_port(d, "MASTER_PORT");
    }
    if (chosen(d, "MASTER_ADDR") && is_replaceable(&f->coordinator_host) &&
        !is_loopback_among_nodes(d)) {
        f->coordinator_host = (struct fact){0};
        take_coordinator(d, "MASTER_ADDR");
    }
}

static void warn(struct detection *d, const char *warning)
{
    struct task *task = d->task;
    if (task->warning_count < MAX_WARNINGS)
        task->warnings[task->warning_count++] = warning;
}

static bool differs(struct detection *d, const char *name, long ours)
{
    long theirs = peek_number(d, name);
    return theirs != UNKNOWN && theirs != ours;
}

static void check_devices(struct detection *d)
{
    const char *devices = lookup(d, "CUDA_VISIBLE_DEVICES");
    long local_rank = d->facts.local_rank.source ? d->facts.local_rank.number : UNKNOWN, count = 1;
    if (lookup(d, "LOCAL_RANK"))
        local_rank = peek_number(d, "LOCAL_RANK");
    for (const char *at = devices; at && *at; at++)
        count += *at == ',' && at[1];
    if (devices && *devices != '-' && local_rank >= count)
        warn(d, arena_printf(d->arena,
                             "LOCAL_RANK is %ld, but CUDA_VISIBLE_DEVICES (%.100s) has no such "
                             "device",
                             local_rank, devices));
}

void note_contradictions(struct detection *d)
{
    const struct facts *f = &d->facts;
    if (f->rank.source && differs(d, "RANK", f->rank.number))
        warn(d, arena_printf(d->arena, "RANK is %s, but %s makes this task rank %ld",
                             lookup(d, "RANK"), f->rank.source, f->rank.number));
    if (is_loopback_among_nodes(d))
        warn(d, arena_printf(d->arena, "MASTER_ADDR is %.100s, but %s gives %ld nodes",
                             lookup(d, "MASTER_ADDR"), f->num_nodes.source, f->num_nodes.number));
    long num_nodes = d->inputs->overrides.num_nodes;
    if (num_nodes != UNKNOWN && differs(d, "PET_NNODES", num_nodes))
        warn(d, arena_printf(d->arena, "--num-nodes is %ld, but PET_NNODES is %s", num_nodes,
                             lookup(d, "PET_NNODES")));
    check_devices(d);
}
