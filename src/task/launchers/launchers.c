#include "launchers.h"

#include "base/text.h"

/* Anything that places this process among others rules out that it is alone. */
static bool is_local(struct detection *d)
{
    const struct task_overrides *flags = &d->inputs->overrides;
    return !lookup(d, "KUBERNETES_SERVICE_HOST") && !find_unread_sign(d) && !flags->subdomain &&
           flags->index <= 0 && flags->num_nodes <= 1 && !flags->coordinator &&
           (flags->node_rank == UNKNOWN || flags->num_nodes == 1);
}

static void read_local(struct detection *d)
{
    struct facts *f = &d->facts;
    if (f->node_rank.number <= 0)
        set_number(&f->num_nodes, 1, "default");
    take_torchrun_options(d);
    name_lone_node(d);
}

#define BY_NAME(name, traits, ...)                                                                 \
    {                                                                                              \
        name, NULL, NULL, traits, &(const struct variable_names)                                   \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* In order of precedence: the innermost launcher comes first. */
static const struct launcher launchers[] = {
    {"tml-kubernetes", is_tml_kubernetes, read_tml_kubernetes, 0, NULL},
    {"tml-slurm", is_tml_slurm, read_tml_slurm, 0, NULL},
    {"torchrun", is_torchrun, read_torchrun, CHOOSES_PORT, NULL},
    BY_NAME("deepspeed", 0, .sign = "CROSS_RANK", .rank = "RANK", .world_size = "WORLD_SIZE",
            .local_rank = "LOCAL_RANK", .nproc_per_node = "LOCAL_SIZE", .node_rank = "CROSS_RANK",
            .num_nodes = "CROSS_SIZE"),
    /* Its cross rank counts only the hosts that have this local rank, so it is no node rank. */
    BY_NAME("horovod", 0, .rank = "HOROVOD_RANK", .world_size = "HOROVOD_SIZE",
            .local_rank = "HOROVOD_LOCAL_RANK", .nproc_per_node = "HOROVOD_LOCAL_SIZE"),
    BY_NAME("flux", 0, .job = "FLUX_JOB_ID", .rank = "FLUX_TASK_RANK",
            .world_size = "FLUX_JOB_SIZE", .local_rank = "FLUX_TASK_LOCAL_ID",
            .num_nodes = "FLUX_JOB_NNODES"),
    BY_NAME("lsf", 0, .job = "LSB_JOBID", .rank = "JSM_NAMESPACE_RANK",
            .world_size = "JSM_NAMESPACE_SIZE", .local_rank = "JSM_NAMESPACE_LOCAL_RANK"),
    {"mpi", is_mpi, read_mpi, 0, NULL},
    BY_NAME("pals", 0, .job = "PALS_APID", .rank = "PALS_RANKID", .local_rank = "PALS_LOCAL_RANKID",
            .nproc_per_node = "PALS_LOCAL_SIZE", .node_rank = "PALS_NODEID"),
    {"pmix", is_pmix, read_pmix, 0, NULL},
    {"plain", is_plain, read_plain, 0, NULL},
    {"slurm", is_slurm, read_slurm, RUNS_SCRIPTS, NULL},
    BY_NAME("pbs", RUNS_SCRIPTS, .job = "PBS_JOBID", .node_rank = "PBS_NODENUM"),
    {"aws-batch", is_aws_batch, read_aws_batch, RUNS_SCRIPTS, NULL},
    BY_NAME("dstack", RUNS_SCRIPTS, .job = "DSTACK_RUN_NAME", .node_rank = "DSTACK_NODE_RANK",
            .num_nodes = "DSTACK_NODES_NUM", .coordinator = "DSTACK_MASTER_NODE_IP",
            .peers = "DSTACK_NODES_IPS"),
    {"sagemaker", is_sagemaker, read_sagemaker, RUNS_SCRIPTS, NULL},
    {"skypilot", is_skypilot, read_skypilot, RUNS_SCRIPTS, NULL},
    {"vertex", is_vertex, read_vertex, CHOOSES_PORT, NULL},
    {"volcano", is_volcano, read_volcano, JOB_IN_LABELS, NULL},
    {"tf-config", is_tf_config, read_tf_config, JOB_IN_LABELS | CHOOSES_PORT, NULL},
    {"kubeflow-xgboost", is_kubeflow_xgboost, read_kubeflow_xgboost, JOB_IN_LABELS | CHOOSES_PORT,
     NULL},
    {"kubeflow-jax", is_kubeflow_jax, read_kubeflow_jax, JOB_IN_LABELS | CHOOSES_PORT, NULL},
    {"kubeflow-pytorch", is_kubeflow_pytorch, read_kubeflow_pytorch, JOB_IN_LABELS | CHOOSES_PORT,
     NULL},
    {"kubeflow-trainer", is_kubeflow_trainer, read_kubeflow_trainer, JOB_IN_LABELS, NULL},
    {"kuberay", is_kuberay, read_kuberay, JOB_IN_LABELS | CHOOSES_PORT, NULL},
    {"lws", is_lws, read_lws, JOB_IN_LABELS, NULL},
    {"gke-tpu", is_gke_tpu, read_gke_tpu, JOB_IN_LABELS, NULL},
    {"jobset", is_jobset, read_jobset, JOB_IN_LABELS, NULL},
    {"indexed-job", is_indexed_job, read_indexed_job, JOB_IN_LABELS, NULL},
    {"statefulset", is_statefulset, read_statefulset, JOB_IN_LABELS, NULL},
    {"local", is_local, read_local, 0, NULL},
};

const struct launcher *launcher_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_equal(launchers[i].name, name))
            return &launchers[i];
    return NULL;
}

void launcher_list_names(struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        buf_printf(out, "%s%s", i ? ", " : "", launchers[i].name);
}

const struct launcher *launcher_match(struct detection *d, const struct launcher *inner)
{
    for (const struct launcher *at = inner ? inner + 1 : launchers;
         at < launchers + COUNT_OF(launchers); at++)
        if (at->names ? has_named_rank(d, at->names) : at->matches(d))
            return at;
    return NULL;
}

void launcher_read(struct detection *d, const struct launcher *launcher)
{
    d->launcher = launcher;
    if (launcher->traits & JOB_IN_LABELS)
        take_job_from_labels(d);
    if (launcher->names)
        read_by_name(d, launcher->names);
    else
        launcher->read(d);
}

void take_enclosing_job(struct detection *d)
{
    const struct launcher *launcher = launcher_match(d, d->launcher);
    if (!launcher)
        return;

    /* Its other facts are not ours, so neither are its errors. */
    struct task task = {0};
    struct error ignored;
    struct detection outer;
    detection_init(&outer, d->inputs, &task, &ignored);
    outer.facts.host = d->facts.host;
    launcher_read(&outer, launcher);
    set_text(d, &d->facts.job, outer.facts.job.text,
             arena_strdup(d->arena, outer.facts.job.source));
    set_text(d, &d->facts.job_uid, outer.facts.job_uid.text, launcher->name);
    d->task->roster_port = task.roster_port;
    arena_free(&task.arena);
}
