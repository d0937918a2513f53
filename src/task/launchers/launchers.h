/* The table of launchers, and what their families' files offer to it and to each other. */
#pragma once

#include "base/buf.h"
#include "task/facts.h"

#define KUBEFLOW "training.kubeflow.org/"
#define JOBSET "jobset.sigs.k8s.io/"
#define LWS "leaderworkerset.sigs.k8s.io/"
#define STATEFULSET_POD "statefulset.kubernetes.io/pod-name"

enum { DEFAULT_COORDINATOR_PORT = 29500 };

enum launcher_trait {
    JOB_IN_LABELS = 1, /* which then outrank the variables, since a sidecar sees only them */
    CHOOSES_PORT = 2,  /* so a port that we cannot see is unknown, not the default */
    RUNS_SCRIPTS = 4,  /* on each node, so ranks in the plain variables are an inner launcher's */
};

/* Any may be NULL. `sign` selects the launcher, and is by default the rank or else the node's. */
struct variable_names {
    const char *sign, *job;
    const char *rank, *world_size, *local_rank, *nproc_per_node;
    const char *node_rank, *num_nodes, *coordinator, *peers;
};

struct launcher {
    const char *name;
    bool (*matches)(struct detection *d);
    void (*read)(struct detection *d);
    unsigned traits;
    const struct variable_names *names; /* in place of the two functions */
};

const struct launcher *launcher_named(const char *name);
void launcher_list_names(struct buf *out);

/* The first that matches after `inner`, or of all if that is NULL. NULL if none does. */
const struct launcher *launcher_match(struct detection *d, const struct launcher *inner);

void launcher_read(struct detection *d, const struct launcher *launcher);

/* Takes the job's name and the roster's port from the launcher that this one runs within. */
void take_enclosing_job(struct detection *d);

/* peers.c: fills in the peers and the coordinator from the launcher's rule and the flags. */
void derive_peers(struct detection *d);
/* If the job has one node, that is this host. */
void name_lone_node(struct detection *d);

/* by_name.c */
bool has_named_rank(struct detection *d, const struct variable_names *names);
void read_by_name(struct detection *d, const struct variable_names *names);
/* If this node has all the job's processes, it is the only one. */
void note_one_node(struct detection *d);
bool is_plain(struct detection *d);
void read_plain(struct detection *d);
/* A variable that shows a scheduler or other ranks, or NULL. */
const char *find_unread_sign(struct detection *d);

/* own_variables.c */
void take_own_coordinator(struct detection *d);
void note_contradictions(struct detection *d);

/* tml.c */
bool is_tml_kubernetes(struct detection *d);
void read_tml_kubernetes(struct detection *d);
bool is_tml_slurm(struct detection *d);
void read_tml_slurm(struct detection *d);

/* torchrun.c */
bool is_torchrun(struct detection *d);
void read_torchrun(struct detection *d);
/* The PET_ variables, which configure a torchrun that has not started yet. */
void take_torchrun_inputs(struct detection *d);
/* All but this node's rank and the coordinator's host. */
void take_torchrun_size(struct detection *d);
/* Only those of them that place no node: the port, and the processes on each. */
void take_torchrun_options(struct detection *d);

/* mpi.c */
bool is_pmix(struct detection *d);
void read_pmix(struct detection *d);
bool is_mpi(struct detection *d);
void read_mpi(struct detection *d);

/* slurm.c */
bool is_slurm(struct detection *d);
bool is_slurm_step(struct detection *d);
void read_slurm(struct detection *d);
/* Counts and ranks as if the hosts in `others` were not in the step. */
void read_slurm_without(struct detection *d, struct host_list others);
/* The job's name and ports: the step's, or else the whole allocation's. */
void take_slurm_job(struct detection *d, bool of_step);
/* The hosts of one group of a heterogeneous job. `source` may be NULL. */
struct host_list slurm_group(struct detection *d, long group, const char **source);

/* cloud.c */
bool is_sagemaker(struct detection *d);
void read_sagemaker(struct detection *d);
bool is_skypilot(struct detection *d);
void read_skypilot(struct detection *d);
bool is_aws_batch(struct detection *d);
void read_aws_batch(struct detection *d);
bool is_gke_tpu(struct detection *d);
void read_gke_tpu(struct detection *d);

/* cluster_spec.c */
bool is_vertex(struct detection *d);
void read_vertex(struct detection *d);
bool is_tf_config(struct detection *d);
void read_tf_config(struct detection *d);

/* kubeflow.c */
bool is_kubeflow_pytorch(struct detection *d);
void read_kubeflow_pytorch(struct detection *d);
bool is_kubeflow_xgboost(struct detection *d);
void read_kubeflow_xgboost(struct detection *d);
bool is_kubeflow_jax(struct detection *d);
void read_kubeflow_jax(struct detection *d);
bool is_kubeflow_trainer(struct detection *d);
void read_kubeflow_trainer(struct detection *d);
bool has_kubeflow_operator(struct detection *d, const char *name);
void take_kubeflow_replica(struct detection *d);

/* kubernetes.c */
bool is_lws(struct detection *d);
void read_lws(struct detection *d);
bool is_jobset(struct detection *d);
void read_jobset(struct detection *d);
bool is_indexed_job(struct detection *d);
void read_indexed_job(struct detection *d);
bool is_statefulset(struct detection *d);
void read_statefulset(struct detection *d);
void take_job_from_labels(struct detection *d);

/* volcano.c */
bool is_volcano(struct detection *d);
void read_volcano(struct detection *d);

/* kuberay.c */
bool is_kuberay(struct detection *d);
void read_kuberay(struct detection *d);
