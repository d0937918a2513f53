/* Who this pod or process is, worked out from what its launcher left behind. No I/O. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "task/hostlist.h"

/* A number or a yes/no fact that is not known. Unknown text is NULL. */
enum { UNKNOWN = -1 };

/* The most processes in a job. MAX_HOSTS bounds its nodes. */
enum { MAX_PROCESSES = 1 << 20 };

enum { MAX_WARNINGS = 4 };

/* The flags that supply or override a fact. One that was not given is NULL or UNKNOWN. */
struct task_overrides {
    const char *launcher, *job, *job_uid, *node, *namespace, *role, *subdomain, *replicated_jobs;
    const char *coordinator; /* HOST[:PORT] */
    long index, node_rank, num_nodes, coordinator_port, nproc_per_node;
};

struct task_inputs {
    const json_t *env;                  /* name to string */
    const json_t *labels, *annotations; /* name to string; may be NULL */
    const char *kernel_hostname;
    const char *account_namespace; /* the service account's namespace file, or NULL */
    const char *sagemaker_config;  /* the text of resourceconfig.json, or NULL */
    struct task_overrides overrides;
};

struct data_service {
    bool is_reader, is_dispatcher;
    int has_readers; /* 1, 0 or UNKNOWN */
    long port, num_readers;
    const char *dispatcher_host, *worker_host, *journaling_dir;
    struct host_list readers;
};

struct task {
    struct arena arena; /* owns every string below */
    const char *launcher, *job, *namespace, *host, *role;
    const char *job_uid; /* names this one execution of the job */
    const char *pod_uid;
    const char *node; /* the machine */
    int is_chief;     /* 1, 0 or UNKNOWN */
    long index, node_rank, num_nodes;
    long rank, world_size, local_rank;
    long nproc_per_node;
    const char *coordinator_host;
    long coordinator_port;
    bool starts_coordinator; /* this pod or node is where the coordinator will listen */
    long roster_port;        /* under Slurm, the chief's port for this step; else UNKNOWN */
    struct host_list peers;
    struct data_service data_service;
    const char *tf_config;   /* the launcher's own TF_CONFIG, or NULL */
    bool has_own_rendezvous; /* the environment already points torchrun at one */
    bool has_default_port;   /* nobody chose the coordinator's */
    const char *unread_sign; /* with no launcher, a variable that shows there is one; or NULL */
    const char *warnings[MAX_WARNINGS]; /* variables that contradict the facts */
    size_t warning_count;
    const struct facts *facts; /* where each fact came from, or would have */
};

void task_free(struct task *task);

/* The answer to GET /v1/task. */
json_t *task_to_json(const struct task *task);

/*
 * Fails with ERR_NOT_FOUND, naming the variable and the flag that would supply the fact at `path`,
 * such as "num_nodes" or "data_service/url".
 */
bool task_fail_unknown(const struct task *task, const char *path, struct error *err);

/* Whether detection ever reads this variable. No other is kept. */
bool task_reads_variable(const char *name);
