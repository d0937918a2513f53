/* Launchers that are only a set of variable names, and the environments that we cannot read. */
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

/* An mpirun within one task starts more processes than that task's launcher knows of. */
static bool holds_mpirun(struct detection *d, const struct variable_names *names)
{
    long size = names->world_size ? peek_number(d, names->world_size) : UNKNOWN;
    return size > 0 &&
           (peek_number(d, "OMPI_COMM_WORLD_SIZE") > size || peek_number(d, "PMI_SIZE") > size);
}

bool has_named_rank(struct detection *d, const struct variable_names *names)
{
    const char *sign = names->sign ? names->sign : names->rank ? names->rank : names->node_rank;
    return lookup(d, sign) && !holds_mpirun(d, names);
}

void read_by_name(struct detection *d, const struct variable_names *names)
{
    struct facts *f = &d->facts;
    if (names->job)
        take_text(d, &f->job, names->job);
    if (!f->job.source)
        take_enclosing_job(d);
    const struct {
        struct fact *fact;
        const char *name;
        void (*take)(struct detection *d, struct fact *fact, const char *name);
    } numbers[] = {
        {&f->rank, names->rank, take_rank},
        {&f->world_size, names->world_size, take_count},
        {&f->local_rank, names->local_rank, take_rank},
        {&f->nproc_per_node, names->nproc_per_node, take_count},
        {&f->node_rank, names->node_rank, take_rank},
        {&f->num_nodes, names->num_nodes, take_count},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].name)
            numbers[i].take(d, numbers[i].fact, numbers[i].name);
    if (names->coordinator)
        take_coordinator(d, names->coordinator);
    if (names->peers)
        set_peers(d, lookup_hosts(d, names->peers), names->peers);
    note_one_node(d);
}

void note_one_node(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *source = f->nproc_per_node.source;
    if (f->world_size.source && source && *source != '-' &&
        f->nproc_per_node.number == f->world_size.number)
        set_number(&f->num_nodes, 1, source);
    name_lone_node(d);
}

static bool has_process_ranks(struct detection *d)
{
    return lookup(d, "RANK") && lookup(d, "WORLD_SIZE");
}

/* People set these under any launcher, so they count only where no other places this process. */
bool is_plain(struct detection *d)
{
    if (!has_process_ranks(d) && !lookup(d, "NODE_RANK"))
        return false;
    const struct launcher *outer = launcher_match(d, launcher_named("plain"));
    if (!outer)
        return true;
    bool is_in_script = outer->traits & RUNS_SCRIPTS && !is_slurm_step(d);
    return is_in_script && has_process_ranks(d) && lookup(d, "LOCAL_RANK");
}

void read_plain(struct detection *d)
{
    bool is_process = has_process_ranks(d);
    struct variable_names names = {
        .rank = is_process ? "RANK" : NULL,
        .world_size = is_process ? "WORLD_SIZE" : NULL,
        .local_rank = is_process ? "LOCAL_RANK" : NULL,
        .nproc_per_node = "LOCAL_WORLD_SIZE",
        .node_rank = "NODE_RANK",
        .num_nodes = lookup(d, "NNODES") ? "NNODES" : "NUM_NODES",
    };
    read_by_name(d, &names);
    want(d, &d->facts.coordinator_host, "MASTER_ADDR");
    take_torchrun_inputs(d);
    name_lone_node(d);
}

const char *find_unread_sign(struct detection *d)
{
    /* `alone` is the value, if any, that a job of one process would have. */
    static const struct {
        const char *name, *alone;
    } signs[] = {
        {"RANK", "0"},
        {"WORLD_SIZE", "1"},
        {"LOCAL_RANK", "0"},
        {"NODE_RANK", "0"},
        {"GROUP_RANK", "0"},
        {"NNODES", "1"},
        {"NUM_NODES", "1"},
        {"PET_NNODES", "1"},
        {"PET_NODE_RANK", "0"},
        {"PMI_SIZE", "1"},
        {"MV2_COMM_WORLD_RANK", NULL},
        {"ALPS_APP_PE", NULL},
        {"PBS_JOBID", NULL},
        {"LSB_JOBID", NULL},
        {"FLUX_JOB_ID", NULL},
        {"PE_HOSTFILE", NULL},
        {"COBALT_JOBID", NULL},
        {"OAR_JOB_ID", NULL},
        {"AWS_BATCH_JOB_ID", NULL},
        {"AZUREML_RUN_ID", NULL},
        {"DET_CLUSTER_ID", NULL},
        {"DET_ALLOCATION_ID", NULL},
        {"DET_TASK_ID", NULL},
        {"DET_MASTER", NULL},
        {"MODAL_TASK_ID", NULL},
        {"TPU_WORKER_ID", "0"},
        {"TPU_NAME", NULL},
        {"CLOUD_TPU_TASK_ID", NULL},
        {"NOMAD_ALLOC_INDEX", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *value = lookup(d, signs[i].name);
        if (value && !text_equal(value, signs[i].alone))
            return signs[i].name;
    }
    return NULL;
}
