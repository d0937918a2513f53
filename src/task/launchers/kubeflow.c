/*
 * Kubeflow's training operator, whose pods are JOB-TYPE-I, and Kubeflow Trainer.
 *
 * People and `rollcall env` set the same variables under other launchers. So without the
 * operator's label, variables select one of these only if the address has the operator's shape.
 */
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

bool has_kubeflow_operator(struct detection *d, const char *name)
{
    return text_equal(lookup(d, KUBEFLOW "operator-name"), name);
}

void take_kubeflow_replica(struct detection *d)
{
    take_role(d, KUBEFLOW "replica-type");
    take_rank(d, &d->facts.index, KUBEFLOW "replica-index");
}

/* The JOB in an address whose first label is JOB and then `suffix`; or NULL. */
static const char *job_in(struct detection *d, const char *address, const char *suffix)
{
    return before_suffix(d, first_label(d, address), suffix);
}

/* The name that the pods' names start with, which --job does not change. */
static struct fact take_pod_prefix(struct detection *d, const char *coordinator_suffix)
{
    struct facts *f = &d->facts;
    struct fact prefix = {0};
    take_text(d, &prefix, KUBEFLOW "job-name");
    set_text(d, &prefix, job_in(d, f->coordinator_host.text, coordinator_suffix),
             f->coordinator_host.source);
    set_text(d, &f->job, prefix.text, prefix.source);
    return prefix;
}

static void name_pods(struct detection *d, bool has_master)
{
    struct fact prefix = take_pod_prefix(d, has_master ? "-master-0" : "-worker-0");
    if (prefix.text)
        d->peer_names = (struct peer_names){
            .first = has_master ? arena_printf(d->arena, "%s-master-0", prefix.text) : NULL,
            .stem = arena_printf(d->arena, "%s-worker", prefix.text),
            .suffix = "",
            .source = prefix.source};
}

/* The master is node 0 and worker I is node I + 1, so either fact gives the other. */
static void rank_after_master(struct detection *d)
{
    struct facts *f = &d->facts;
    if (has_role(d, "master"))
        set_number(&f->node_rank, 0, f->role.source);
    else if (f->role.source && f->index.source)
        set_number(&f->node_rank, f->index.number + 1, f->index.source);

    long rank = f->node_rank.number;
    if (rank != UNKNOWN) {
        set_role(d, rank ? "worker" : "master", f->node_rank.source);
        set_number(&f->index, rank ? rank - 1 : 0, f->node_rank.source);
    }
    name_pods(d, true);
}

bool is_kubeflow_pytorch(struct detection *d)
{
    if (lookup(d, KUBEFLOW "operator-name"))
        return has_kubeflow_operator(d, "pytorchjob-controller");
    if (is_indexed_job(d) || is_statefulset(d))
        return false;
    return (lookup(d, "RANK") && lookup(d, "MASTER_ADDR") &&
            job_in(d, lookup(d, "PET_MASTER_ADDR"), "-master-0")) ||
           job_in(d, lookup(d, "PET_RDZV_ENDPOINT"), "-worker-0");
}

/* Operators before v1.7 set no PET_NNODES, and their WORLD_SIZE counts pods. */
static void take_master_variables(struct detection *d)
{
    take_coordinator(d, "MASTER_ADDR");
    take_port(d, "MASTER_PORT");
    take_torchrun_inputs(d);
    take_rank(d, &d->facts.node_rank, "RANK");
    if (!lookup(d, "PET_NNODES") && lookup_number(d, "WORLD_SIZE", 1, MAX_PROCESSES) != UNKNOWN &&
        (!lookup(d, "PET_NPROC_PER_NODE") || d->facts.nproc_per_node.number <= 1))
        take_count(d, &d->facts.num_nodes, "WORLD_SIZE");
}

/* The rendezvous deals out the ranks, so there are none yet. It runs on worker 0 by default. */
static void read_elastic(struct detection *d)
{
    struct facts *f = &d->facts;
    struct fact prefix = take_pod_prefix(d, "-worker-0");
    if (before_suffix(d, f->host.text, "-master-0"))
        set_role(d, "master", f->host.source);
    set_role(d, "worker", "PET_RDZV_ENDPOINT");
    if (prefix.text &&
        text_equal(before_suffix(d, before_ordinal(d, f->host.text), "-worker"), prefix.text))
        set_number(&f->index, ordinal_of(f->host.text), f->host.source);
    if (f->index.source)
        set_number(&f->is_chief, f->index.number == 0 && has_role(d, "worker"), f->index.source);
    d->starts_coordinator =
        f->index.number == 0 && has_role(d, "worker") &&
        text_equal(job_in(d, f->coordinator_host.text, "-worker-0"), prefix.text);
}

void read_kubeflow_pytorch(struct detection *d)
{
    struct facts *f = &d->facts;
    take_kubeflow_replica(d);
    /* An elastic job may have a master too, whose variables torchrun then ignores. */
    const char *backend = lookup(d, "PET_RDZV_BACKEND");
    bool is_elastic = lookup(d, "PET_RDZV_ENDPOINT") &&
                      (!lookup(d, "MASTER_ADDR") || (backend && !text_equal(backend, "static")));
    bool sees_master = !is_elastic && lookup(d, "MASTER_ADDR");
    if (is_elastic)
        take_coordinator(d, "PET_RDZV_ENDPOINT");
    if (sees_master)
        take_master_variables(d);
    else if (is_elastic && lookup(d, "MASTER_ADDR"))
        take_torchrun_size(d);
    else
        take_torchrun_inputs(d);

    /* A worker's labels do not say whether there is a master, but the coordinator's name does. */
    const char *coordinator = f->coordinator_host.text;
    if (is_elastic) {
        read_elastic(d);
    } else if (job_in(d, coordinator, "-worker-0") || (!coordinator && lookup(d, "PET_NNODES"))) {
        set_same(&f->node_rank, &f->index);
        name_pods(d, false);
        if (lookup(d, "PET_NNODES"))
            set_number(&f->coordinator_port, DEFAULT_COORDINATOR_PORT, "default");
    } else if (sees_master || has_role(d, "master") || job_in(d, coordinator, "-master-0")) {
        rank_after_master(d);
    } else if (f->role.source && !f->node_rank.source) {
        set_number(&f->is_chief, text_equal(lookup(d, KUBEFLOW "job-role"), "master"),
                   KUBEFLOW "job-role");
    }
}

bool is_kubeflow_xgboost(struct detection *d)
{
    return has_kubeflow_operator(d, "xgboostjob-controller") ||
           (lookup(d, "WORKER_ADDRS") && lookup(d, "MASTER_ADDR"));
}

void read_kubeflow_xgboost(struct detection *d)
{
    struct facts *f = &d->facts;
    take_kubeflow_replica(d);
    take_rank(d, &f->node_rank, "RANK");
    take_count(d, &f->num_nodes, "WORLD_SIZE");
    take_coordinator(d, "MASTER_ADDR");
    /* Alone, MASTER_PORT is the link of some Service named master. */
    if (want(d, &f->coordinator_port, "MASTER_PORT") && lookup(d, "MASTER_ADDR"))
        take_port(d, "MASTER_PORT");
    rank_after_master(d);

    struct host_list peers = lookup_hosts(d, "MASTER_ADDR");
    add_hosts(d, "WORKER_ADDRS", lookup_hosts(d, "WORKER_ADDRS"), &peers);
    if (lookup(d, "MASTER_ADDR") && lookup(d, "WORKER_ADDRS"))
        set_peers(d, peers, "WORKER_ADDRS");
}

bool is_kubeflow_jax(struct detection *d)
{
    return has_kubeflow_operator(d, "jaxjob-controller") ||
           (lookup(d, "COORDINATOR_ADDRESS") && lookup(d, "PROCESS_ID"));
}

void read_kubeflow_jax(struct detection *d)
{
    struct facts *f = &d->facts;
    take_kubeflow_replica(d);
    set_role(d, "worker", "default");
    take_rank(d, &f->node_rank, "PROCESS_ID");
    take_rank(d, &f->index, "PROCESS_ID");
    set_same(&f->node_rank, &f->index);
    take_count(d, &f->num_nodes, "NUM_PROCESSES");
    take_coordinator(d, "COORDINATOR_ADDRESS");
    if (want(d, &f->coordinator_port, "COORDINATOR_PORT") && lookup(d, "COORDINATOR_ADDRESS"))
        take_port(d, "COORDINATOR_PORT");
    name_pods(d, false);
}

/* The variable in which one of Trainer's runtimes names node 0, as JOB-node-0-0.JOB; or NULL. */
static const char *trainer_address_variable(struct detection *d)
{
    static const char *const names[] = {"PET_MASTER_ADDR", "JAX_COORDINATOR_ADDRESS",
                                        "DMLC_TRACKER_URI"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (job_in(d, lookup(d, names[i]), "-node-0-0"))
            return names[i];
    return NULL;
}

bool is_kubeflow_trainer(struct detection *d)
{
    if (lookup_number(d, JOBSET "replicatedjob-replicas", 1, MAX_HOSTS) > 1)
        return false; /* Trainer makes one Job of all its nodes */
    /* torchtune is given its address as an argument. */
    return trainer_address_variable(d) ||
           (lookup(d, "PET_NODE_RANK") && !lookup(d, "PET_MASTER_ADDR") &&
            text_equal(lookup(d, JOBSET "replicatedjob-name"), "node"));
}

void read_kubeflow_trainer(struct detection *d)
{
    struct facts *f = &d->facts;
    take_torchrun_inputs(d);
    take_rank(d, &f->node_rank, "JAX_PROCESS_ID");
    take_count(d, &f->num_nodes, "JAX_NUM_PROCESSES");
    take_coordinator(d, "JAX_COORDINATOR_ADDRESS");
    /* DMLC_NUM_WORKER counts GPUs, not nodes. */
    take_rank(d, &f->node_rank, "DMLC_TASK_ID");
    take_coordinator(d, "DMLC_TRACKER_URI");
    take_port(d, "DMLC_TRACKER_PORT");
    take_rank(d, &f->node_rank, "JOB_COMPLETION_INDEX");
    take_rank(d, &f->index, "JOB_COMPLETION_INDEX");
    set_same(&f->index, &f->node_rank);
    take_role(d, JOBSET "replicatedjob-name");
    set_role(d, "node", "default");

    const char *source = trainer_address_variable(d);
    const char *address = source ? lookup(d, source) : NULL;
    struct fact prefix = {0};
    set_text(d, &prefix, job_in(d, address, "-node-0-0"), source);
    take_text(d, &prefix, JOBSET "jobset-name");
    set_text(d, &f->job, prefix.text, prefix.source);
    if (prefix.text)
        d->peer_names =
            (struct peer_names){.stem = arena_printf(d->arena, "%s-node-0", prefix.text),
                                .suffix = arena_printf(d->arena, ".%s", prefix.text),
                                .source = prefix.source};
}
