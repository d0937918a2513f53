/* Processes that mpirun started, and the pods of a Kubeflow MPIJob before it has. */
#include "base/text.h"
#include "launchers.h"

/* srun sets PMI_RANK too. But Hydra, which sets MPI_LOCALRANKID, forks its ranks within a step. */
static bool has_pmi_rank(struct detection *d)
{
    if (lookup(d, "MPI_LOCALRANKID"))
        return lookup(d, "PMI_RANK") || lookup(d, "PMI_ID");
    /* A batch script that was submitted from a step has that step's. */
    return lookup(d, "PMI_RANK") && !lookup(d, "SLURM_STEP_NODELIST");
}

static bool is_v1_launcher_pod(struct detection *d)
{
    return before_suffix(d, lookup(d, "OMPI_MCA_plm_rsh_agent"), "/kubexec.sh");
}

static bool is_mpijob_pod(struct detection *d)
{
    return lookup(d, "K_MPI_JOB_ROLE") || is_v1_launcher_pod(d) ||
           has_kubeflow_operator(d, "mpi-operator") ||
           has_kubeflow_operator(d, "mpijob-controller");
}

bool is_mpi(struct detection *d)
{
    return lookup(d, "OMPI_COMM_WORLD_RANK") || has_pmi_rank(d) || is_mpijob_pod(d);
}

/* Ranks map to nodes in many ways, so a node rank follows only where there is no choice. */
static void read_open_mpi(struct detection *d)
{
    struct facts *f = &d->facts;
    take_rank(d, &f->rank, "OMPI_COMM_WORLD_RANK");
    take_count(d, &f->world_size, "OMPI_COMM_WORLD_SIZE");
    take_rank(d, &f->local_rank, "OMPI_COMM_WORLD_LOCAL_RANK");
    take_count(d, &f->nproc_per_node, "OMPI_COMM_WORLD_LOCAL_SIZE");
    if (f->world_size.source &&
        lookup_number(d, "OMPI_COMM_WORLD_LOCAL_SIZE", 1, MAX_PROCESSES) == f->world_size.number)
        set_number(&f->num_nodes, 1, "OMPI_COMM_WORLD_LOCAL_SIZE");
    take_count(d, &f->num_nodes, "OMPI_MCA_orte_num_nodes");
    name_lone_node(d);
}

static void read_mpijob_pod(struct detection *d)
{
    struct facts *f = &d->facts;
    take_role(d, "K_MPI_JOB_ROLE");
    take_role(d, KUBEFLOW "replica-type");
    take_role(d, KUBEFLOW "job-role");
    if (is_v1_launcher_pod(d))
        set_role(d, "launcher", "OMPI_MCA_plm_rsh_agent");
    f->is_not_a_node = has_role(d, "launcher");

    /* The label is one higher than the name if the launcher also works. */
    if (before_suffix(d, before_ordinal(d, f->host.text), "-worker"))
        set_number(&f->index, ordinal_of(f->host.text), f->host.source);
    take_rank(d, &f->index, KUBEFLOW "replica-index");
}

static void take_job(struct detection *d)
{
    struct facts *f = &d->facts;
    if (is_slurm(d)) {
        /* mpirun's daemons form a step, but the ranks beside mpirun itself are not in it. */
        take_slurm_job(d, false);
    } else if (is_mpijob_pod(d)) {
        take_job_from_labels(d);
        set_text(d, &f->job, before_suffix(d, before_ordinal(d, f->host.text), "-worker"),
                 f->host.source);
        set_text(d, &f->job, before_suffix(d, f->host.text, "-launcher"), f->host.source);
    } else {
        take_enclosing_job(d);
        /* Two jobs on a workstation have no names, and the same port. */
        take_text(d, &f->job_uid, "PMIX_NAMESPACE");
    }
}

void read_mpi(struct detection *d)
{
    struct facts *f = &d->facts;
    take_job(d);
    if (lookup(d, "OMPI_COMM_WORLD_RANK")) {
        read_open_mpi(d);
    } else if (lookup(d, "PMI_RANK") || lookup(d, "PMI_ID")) {
        take_rank(d, &f->rank, lookup(d, "PMI_RANK") ? "PMI_RANK" : "PMI_ID");
        take_count(d, &f->world_size, "PMI_SIZE");
        take_rank(d, &f->local_rank, "MPI_LOCALRANKID");
        take_rank(d, &f->local_rank, "PMI_LOCAL_RANK");
        take_count(d, &f->nproc_per_node, "MPI_LOCALNRANKS");
        take_count(d, &f->nproc_per_node, "PMI_LOCAL_SIZE");
        note_one_node(d);
    } else {
        read_mpijob_pod(d);
    }
    if (f->world_size.source && f->world_size.number == f->num_nodes.number &&
        f->nproc_per_node.number <= 1)
        set_same(&f->node_rank, &f->rank);
}

/* srun sets it too, and knows much more. */
bool is_pmix(struct detection *d)
{
    return lookup(d, "PMIX_RANK") && !lookup(d, "SLURM_STEP_NODELIST");
}

void read_pmix(struct detection *d)
{
    read_by_name(d, &(struct variable_names){.rank = "PMIX_RANK"});
}
