/* Slurm: a task of a step, or a batch script, in a plain or a heterogeneous job. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

enum {
    MAX_GROUPS = 128, /* Slurm's own limit on a heterogeneous job */
    /* Two blocks of ports below the kernel's ephemeral range. */
    COORDINATOR_PORTS = 20000,
    ROSTER_PORTS = 25000,
    PORTS_PER_BLOCK = 5000,
    /* Shares no factor with the block's size, so successive jobs reach every port. */
    PORTS_PER_JOB = 61,
    /* Jobs use NCCL's port for RAS, torchrun's two, and in scripts those that follow 29500. */
    NCCL_RAS_PORT = 28028,
    FIRST_TORCH_PORT = 29400,
};

#define FIRST_SPECIAL_STEP 0xFFFFFFF0 /* salloc's interactive step is one */

static struct host_list lookup_node_list(struct detection *d, const char *name)
{
    struct host_list list = {0};
    struct error problem;
    const char *text = lookup(d, name);
    if (text && !d->failed && !hostlist_expand(text, d->arena, &list, &problem))
        reject(d, name, "%s", problem.detail);
    return list;
}

struct host_list slurm_group(struct detection *d, long group, const char **source)
{
    /* `srun a : b` sets only the older spelling. */
    const char *name = arena_printf(d->arena, "SLURM_JOB_NODELIST_HET_GROUP_%ld", group);
    const char *older = arena_printf(d->arena, "SLURM_JOB_NODELIST_PACK_GROUP_%ld", group);
    if (!lookup(d, name) && lookup(d, older))
        name = older;
    if (source)
        *source = name;
    return lookup_node_list(d, name);
}

/* The hosts of every group, in order. Empty unless the job is heterogeneous. */
static struct host_list all_groups(struct detection *d, const char **first_source)
{
    struct host_list all = {0};
    for (long group = 0; group < MAX_GROUPS && !d->failed; group++) {
        const char *source;
        struct host_list hosts = slurm_group(d, group, &source);
        if (!hosts.count)
            break;
        if (group == 0)
            *first_source = source;
        add_hosts(d, source, hosts, &all);
    }
    return all;
}

static json_t *host_set(struct host_list list)
{
    json_t *set = must(json_object());
    for (size_t i = 0; i < list.count; i++)
        json_object_set_new(set, list.hosts[i], json_true());
    return set;
}

/* A step across groups lists its hosts sorted, but numbers them group by group. */
static struct host_list in_group_order(struct detection *d, struct host_list step)
{
    const char *source;
    struct host_list groups = all_groups(d, &source);
    if (!groups.count)
        return step;
    json_auto_t *unplaced = host_set(step);
    size_t placed = 0;
    for (size_t i = 0; i < groups.count; i++)
        if (json_object_del(unplaced, groups.hosts[i]) == 0)
            groups.hosts[placed++] = groups.hosts[i];
    return placed == step.count ? (struct host_list){groups.hosts, placed} : step;
}

/* The steps that are started from such a shell inherit its port, but not its id. */
static bool is_shell(struct detection *d)
{
    return peek_number(d, "SLURM_STEP_ID") >= FIRST_SPECIAL_STEP ||
           (lookup(d, "SLURM_PTY_PORT") && peek_number(d, "SLURM_STEP_ID") == 0 &&
            peek_number(d, "SLURM_PROCID") == 0 && !text_equal(lookup(d, "ENVIRONMENT"), "BATCH"));
}

/* sbatch passes on the variables of the step that called it, which then do not fit the new job. */
static bool is_step_inherited(struct detection *d)
{
    if (peek_number(d, "SLURM_PROCID") != 0 || peek_number(d, "SLURM_NODEID") != 0 ||
        slurm_group(d, 0, NULL).count)
        return false;
    struct host_list step = lookup_node_list(d, "SLURM_STEP_NODELIST");
    struct host_list job = lookup_node_list(d, "SLURM_JOB_NODELIST");
    const char *own = lookup(d, "SLURMD_NODENAME");
    if (!job.count || find_host(job, own) != 0)
        return false;
    json_auto_t *in_job = host_set(job);
    for (size_t i = 0; i < step.count; i++)
        if (!json_object_get(in_job, step.hosts[i]))
            return true;
    /* In a step, SLURM_NNODES is the step's count. */
    return find_host(step, own) == UNKNOWN ||
           (peek_number(d, "SLURM_STEP_NUM_TASKS") == 1 && peek_number(d, "SLURM_NNODES") > 1);
}

bool is_slurm_step(struct detection *d)
{
    if (d->is_slurm_step == UNKNOWN)
        d->is_slurm_step =
            lookup(d, "SLURM_STEP_NODELIST") && !is_shell(d) && !is_step_inherited(d);
    return d->is_slurm_step;
}

void take_slurm_job(struct detection *d, bool of_step)
{
    /* Each group of a heterogeneous job has an id. The first is the whole job's. */
    const char *source = lookup(d, "SLURM_JOB_ID_HET_GROUP_0")    ? "SLURM_JOB_ID_HET_GROUP_0"
                         : lookup(d, "SLURM_JOB_ID_PACK_GROUP_0") ? "SLURM_JOB_ID_PACK_GROUP_0"
                                                                  : "SLURM_JOB_ID";
    want(d, &d->facts.job, source);
    long job = lookup_number(d, source, 0, UINT32_MAX);
    long step =
        of_step && is_slurm_step(d) ? lookup_number(d, "SLURM_STEP_ID", 0, UINT32_MAX) : UNKNOWN;
    if (job == UNKNOWN)
        return;
    const char *name = step == UNKNOWN ? arena_printf(d->arena, "%ld", job)
                                       : arena_printf(d->arena, "%ld.%ld", job, step);
    set_text(d, &d->facts.job, name, source);
    /* A job that is requeued keeps its id, and counts its steps from 0 again. */
    const char *cluster = lookup(d, "SLURM_CLUSTER_NAME");
    long restarts = lookup_number(d, "SLURM_RESTART_COUNT", 0, UINT32_MAX);
    set_text(d, &d->facts.job_uid,
             arena_printf(d->arena, "%.200s-%s%s", cluster ? cluster : "slurm", name,
                          restarts > 0 ? arena_printf(d->arena, "-r%ld", restarts) : ""),
             source);

    long offset = (job * PORTS_PER_JOB + (step == UNKNOWN ? 0 : step + 1)) % PORTS_PER_BLOCK;
    set_number(&d->facts.coordinator_port, COORDINATOR_PORTS + offset, source);
    long port = ROSTER_PORTS + offset % (FIRST_TORCH_PORT - ROSTER_PORTS);
    d->task->roster_port = port == NCCL_RAS_PORT ? port + 1 : port;
}

/* Spells out "4(x2),2" as 4, 4, 2. NULL if it is unset. */
static long *tasks_per_node(struct detection *d, size_t node_count)
{
    const char *name = "SLURM_STEP_TASKS_PER_NODE";
    AUTO_FREE char *text = xstrdup(lookup(d, name));
    if (!text)
        return NULL;
    long *counts = arena_array(d->arena, node_count, sizeof *counts);
    size_t filled = 0;
    char *rest = text, *item;
    while ((item = strsep(&rest, ","))) {
        uint64_t tasks, repeats = 1;
        if (!text_to_uint(strsep(&item, "("), MAX_PROCESSES, &tasks))
            break;
        const char *times = item ? before_suffix(d, text_after(item, "x"), ")") : "1";
        if (!times || !text_to_uint(times, node_count - filled, &repeats))
            break;
        while (repeats--)
            counts[filled++] = (long)tasks;
        if (!rest && filled == node_count)
            return counts;
    }
    reject(d, name, "expected counts such as 4(x2),2 for %zu nodes, got \"%.100s\"", node_count,
           lookup(d, name));
    return NULL;
}

/* What Slurm says of this task. Flags are left out until the numbers are final. */
struct placement {
    struct host_list nodes;
    const char *nodes_source, *size_source;
    long node_id, rank, world_size;
};

static const char *own_node(const struct placement *p)
{
    bool is_listed = p->nodes.hosts && p->node_id >= 0 && p->node_id < (long)p->nodes.count;
    return is_listed ? p->nodes.hosts[p->node_id] : NULL;
}

/* Takes `others` out of the placement, and closes the gaps in its numbers. */
static void leave_out(struct detection *d, struct placement *p, struct host_list others)
{
    if (!others.count || !own_node(p) || find_host(others, own_node(p)) != UNKNOWN)
        return;
    json_auto_t *is_other = host_set(others);
    const long *tasks = tasks_per_node(d, p->nodes.count);
    long own = p->node_id, tasks_before = 0, tasks_left_out = 0;
    size_t kept = 0;
    for (size_t i = 0; i < p->nodes.count; i++) {
        if (!json_object_get(is_other, p->nodes.hosts[i])) {
            p->nodes.hosts[kept++] = p->nodes.hosts[i];
            continue;
        }
        tasks_left_out += tasks ? tasks[i] : 0;
        if ((long)i < own) {
            p->node_id--;
            tasks_before = tasks_left_out;
        }
    }
    if (kept == p->nodes.count)
        return;
    bool adds_up = tasks && p->rank >= tasks_before && p->world_size > tasks_left_out;
    p->rank = adds_up ? p->rank - tasks_before : UNKNOWN;
    p->world_size = adds_up ? p->world_size - tasks_left_out : UNKNOWN;
    p->nodes.count = kept;
}

static void check_node_count(struct detection *d, const struct placement *p, const char *name)
{
    long count = lookup_number(d, name, 1, MAX_HOSTS);
    if (!p->nodes.count)
        take_count(d, &d->facts.num_nodes, name);
    else if (count != UNKNOWN && count != (long)p->nodes.count)
        reject(d, name, "gives %ld nodes, but %s lists %zu", count, p->nodes_source,
               p->nodes.count);
}

static void place_step_task(struct detection *d, struct placement *p)
{
    p->nodes_source = "SLURM_STEP_NODELIST";
    p->nodes = in_group_order(d, lookup_node_list(d, p->nodes_source));
    check_node_count(d, p, "SLURM_STEP_NUM_NODES");

    /* With --preserve-env, SLURM_NTASKS is the job's and not the step's. */
    p->size_source = lookup(d, "SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
    p->world_size = lookup_number(d, p->size_source, 1, MAX_PROCESSES);
    p->rank = lookup_number(d, "SLURM_PROCID", 0, MAX_PROCESSES - 1);
    take_rank(d, &d->facts.local_rank, "SLURM_LOCALID");
    want(d, &d->facts.rank, "SLURM_PROCID");
    want(d, &d->facts.world_size, p->size_source);
}

/* A script is one process, whatever SLURM_PROCID and SLURM_NTASKS say. */
static void place_script(struct detection *d, struct placement *p)
{
    /* In a heterogeneous job, the plain variables describe only the first group. */
    p->nodes = all_groups(d, &p->nodes_source);
    if (p->nodes.count)
        return;
    p->nodes_source = "SLURM_JOB_NODELIST";
    p->nodes = lookup_node_list(d, p->nodes_source);
    check_node_count(d, p, "SLURM_JOB_NUM_NODES");
}

/* Tasks that disagreed on which host is which node would wait for each other forever. */
static void check_own_place(struct detection *d, const struct placement *p)
{
    const char *own = lookup(d, "SLURMD_NODENAME");
    long listed_at = find_host(p->nodes, own);
    const char *expected = own_node(p);
    if (expected && listed_at != UNKNOWN && !text_equal(expected, own) &&
        !d->facts.node_rank.source)
        reject(d, "SLURM_NODEID", "is %ld, but %s has %s as node %ld", p->node_id, p->nodes_source,
               own, listed_at);
}

/* Under srun -m arbitrary, only the node that has rank 0 knows where that is. */
static void place_arbitrary_chief(struct detection *d, const struct placement *p)
{
    const char *layout = lookup(d, "SLURM_DISTRIBUTION"), *ranks_here = lookup(d, "SLURM_GTIDS");
    if (!layout || !text_after(layout, "arbitrary") || p->nodes.count < 2)
        return;
    d->facts.is_first_node_arbitrary = true;
    want(d, &d->facts.coordinator_host, "MASTER_ADDR");
    if (p->rank == 0 || (ranks_here && text_after(ranks_here, "0,")))
        set_text(d, &d->facts.coordinator_host, own_node(p), "SLURM_DISTRIBUTION");
}

void read_slurm_without(struct detection *d, struct host_list others)
{
    struct facts *f = &d->facts;
    take_slurm_job(d, true);
    struct placement p = {.node_id = lookup_number(d, "SLURM_NODEID", 0, MAX_HOSTS - 1),
                          .rank = UNKNOWN,
                          .world_size = UNKNOWN};
    if (is_slurm_step(d))
        place_step_task(d, &p);
    else
        place_script(d, &p);
    check_own_place(d, &p);
    leave_out(d, &p, others);
    if (is_slurm_step(d))
        place_arbitrary_chief(d, &p);

    /* The shell of salloc may run on a host that is not in the job. */
    if (p.node_id == UNKNOWN && !lookup(d, "SLURMD_NODENAME") && p.nodes.count)
        f->is_not_a_node = find_host(p.nodes, f->host.text) == UNKNOWN &&
                           find_host(p.nodes, first_label(d, f->host.text)) == UNKNOWN;
    want(d, &f->node_rank, "SLURM_NODEID");
    set_number(&f->node_rank, p.node_id, "SLURM_NODEID");
    set_number(&f->rank, p.rank, "SLURM_PROCID");
    set_number(&f->world_size, p.world_size, p.size_source);
    set_peers(d, p.nodes, p.nodes_source);
}

bool is_slurm(struct detection *d)
{
    return lookup(d, "SLURM_JOB_ID") || is_slurm_step(d);
}

void read_slurm(struct detection *d)
{
    read_slurm_without(d, (struct host_list){0});
}
