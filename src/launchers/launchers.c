#include "launchers.h"

#include "base/text.h"

static bool is_unset_or(struct detection *d, const char *name, const char *value)
{
    return !lookup(d, name) || text_equal(lookup(d, name), value);
}

/* Anything that places this process among others rules out that it is alone. */
static bool is_local(struct detection *d)
{
    const struct task_overrides *flags = &d->inputs->overrides;
    return !lookup(d, "KUBERNETES_SERVICE_HOST") && is_unset_or(d, "PET_NNODES", "1") &&
           is_unset_or(d, "PET_NODE_RANK", "0") && is_unset_or(d, "WORLD_SIZE", "1") &&
           is_unset_or(d, "RANK", "0") && !flags->subdomain && flags->index <= 0 &&
           flags->num_nodes <= 1 && !flags->coordinator &&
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

/* In order of precedence: the innermost launcher comes first. */
static const struct launcher launchers[] = {
    {"tml-kubernetes", is_tml_kubernetes, read_tml_kubernetes, 0},
    {"tml-slurm", is_tml_slurm, read_tml_slurm, 0},
    {"torchrun", is_torchrun, read_torchrun, CHOOSES_PORT},
    {"mpi", is_mpi, read_mpi, 0},
    {"slurm", is_slurm, read_slurm, 0},
    {"sagemaker", is_sagemaker, read_sagemaker, 0},
    {"skypilot", is_skypilot, read_skypilot, 0},
    {"vertex", is_vertex, read_vertex, CHOOSES_PORT},
    {"volcano", is_volcano, read_volcano, JOB_IN_LABELS},
    {"tf-config", is_tf_config, read_tf_config, JOB_IN_LABELS | CHOOSES_PORT},
    {"kubeflow-xgboost", is_kubeflow_xgboost, read_kubeflow_xgboost, JOB_IN_LABELS | CHOOSES_PORT},
    {"kubeflow-jax", is_kubeflow_jax, read_kubeflow_jax, JOB_IN_LABELS | CHOOSES_PORT},
    {"kubeflow-pytorch", is_kubeflow_pytorch, read_kubeflow_pytorch, JOB_IN_LABELS | CHOOSES_PORT},
    {"kubeflow-trainer", is_kubeflow_trainer, read_kubeflow_trainer, JOB_IN_LABELS},
    {"kuberay", is_kuberay, read_kuberay, JOB_IN_LABELS | CHOOSES_PORT},
    {"lws", is_lws, read_lws, JOB_IN_LABELS},
    {"gke-tpu", is_gke_tpu, read_gke_tpu, JOB_IN_LABELS},
    {"jobset", is_jobset, read_jobset, JOB_IN_LABELS},
    {"indexed-job", is_indexed_job, read_indexed_job, JOB_IN_LABELS},
    {"statefulset", is_statefulset, read_statefulset, JOB_IN_LABELS},
    {"local", is_local, read_local, 0},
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
        if (at->matches(d))
            return at;
    return NULL;
}

void launcher_read(struct detection *d, const struct launcher *launcher)
{
    d->launcher = launcher;
    if (launcher->traits & JOB_IN_LABELS)
        take_job_from_labels(d);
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
