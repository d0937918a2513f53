/* What torchrun tells the processes that it starts, and what configures it beforehand. */
#include <ctype.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

bool is_torchrun(struct detection *d)
{
    return lookup(d, "TORCHELASTIC_RUN_ID");
}

void read_torchrun(struct detection *d)
{
    struct facts *f = &d->facts;
    take_enclosing_job(d);
    /* "none" and "default" are what torchrun says when it was told nothing. */
    if (!text_equal(lookup(d, "TORCHELASTIC_RUN_ID"), "none"))
        take_text(d, &f->job, "TORCHELASTIC_RUN_ID");
    if (!text_equal(lookup(d, "ROLE_NAME"), "default"))
        set_role(d, lookup(d, "ROLE_NAME"), "ROLE_NAME");

    take_rank(d, &f->node_rank, "GROUP_RANK");
    take_count(d, &f->num_nodes, "GROUP_WORLD_SIZE");
    take_rank(d, &f->rank, "RANK");
    take_count(d, &f->world_size, "WORLD_SIZE");
    take_rank(d, &f->local_rank, "LOCAL_RANK");
    take_count(d, &f->nproc_per_node, "LOCAL_WORLD_SIZE");
    take_rank(d, &f->index, "ROLE_RANK");
    set_same(&f->index, &f->rank);
    take_coordinator(d, "MASTER_ADDR");
    take_port(d, "MASTER_PORT");

    const char *agent_listens = lookup(d, "TORCHELASTIC_USE_AGENT_STORE");
    if (agent_listens && strcasecmp(agent_listens, "true") == 0)
        d->starts_coordinator = false;
}

/* N, or MIN:MAX for an elastic job, whose size is then known only if the two are equal. */
static void take_node_range(struct detection *d)
{
    AUTO_FREE char *range = xstrdup(lookup(d, "PET_NNODES"));
    char *colon = range ? strchr(range, ':') : NULL;
    if (!colon) {
        take_count(d, &d->facts.num_nodes, "PET_NNODES");
        return;
    }
    *colon = '\0';
    uint64_t min, max;
    if (!text_to_uint(range, MAX_HOSTS, &min) || !text_to_uint(colon + 1, MAX_HOSTS, &max) ||
        !min || min > max)
        reject(d, "PET_NNODES", "expected N or MIN:MAX, from 1 to %d, got \"%.100s\"", MAX_HOSTS,
               lookup(d, "PET_NNODES"));
    else if (min == max)
        set_number(&d->facts.num_nodes, (long)max, "PET_NNODES");
}

void take_torchrun_inputs(struct detection *d)
{
    take_rank(d, &d->facts.node_rank, "PET_NODE_RANK");
    take_node_range(d);
    take_coordinator(d, "PET_MASTER_ADDR");
    take_torchrun_options(d);
}

void take_torchrun_size(struct detection *d)
{
    take_node_range(d);
    take_torchrun_options(d);
}

void take_torchrun_options(struct detection *d)
{
    take_port(d, "PET_MASTER_PORT");

    /* A word such as "auto" or "gpu" leaves the count to torchrun. */
    const char *processes = lookup(d, "PET_NPROC_PER_NODE");
    if (processes && !isalpha((unsigned char)*processes))
        take_count(d, &d->facts.nproc_per_node, "PET_NPROC_PER_NODE");
}
