/* the-algorithm-ml's layout: a chief, workers, and a data service of a dispatcher and readers. */
#include <strings.h>

#include "base/json_in.h"
#include "base/limits.h"
#include "launchers.h"

enum { KUBERNETES_PORT = 5050, SLURM_PORT = 5051, DISPATCHER_GROUP = 0, READER_GROUP = 1 };

static void read_role(struct detection *d, const char *variable, long port)
{
    struct facts *f = &d->facts;
    struct data_service *service = &d->task->data_service;
    take_role(d, variable);
    if (f->role.source)
        set_number(&f->is_chief, has_role(d, "chief"), f->role.source);
    service->is_reader = has_role(d, "datasetworker");
    service->is_dispatcher = has_role(d, "datasetdispatcher");
    service->port = port;
    service->journaling_dir = arena_strdup(d->arena, lookup(d, "DATASET_JOURNALING_DIR"));
    f->is_not_a_node = service->is_reader || service->is_dispatcher || has_role(d, "evaluator") ||
                       has_role(d, "ps");
}

static void read_machines_config(struct detection *d)
{
    struct data_service *service = &d->task->data_service;
    json_auto_t *config = lookup_json(d, "MACHINES_CONFIG", JSON_OBJECT);
    service->has_readers = config ? json_in_get(config, "dataset_worker") != NULL : UNKNOWN;
    service->num_readers = config ? 0 : UNKNOWN;

    const json_t *given = json_in_get(config, "num_dataset_workers");
    uint64_t count;
    if (service->has_readers != 1 || !given)
        return;
    if (json_in_uint(given, MAX_HOSTS, &count))
        service->num_readers = (long)count;
    else
        reject(d, "MACHINES_CONFIG", "num_dataset_workers: expected a whole number from 0 to %d",
               MAX_HOSTS);
}

static void name_data_service(struct detection *d, const char *job)
{
    struct data_service *service = &d->task->data_service;
    service->dispatcher_host = arena_printf(d->arena, "%s-datasetdispatcher-0", job);
    if (d->facts.index.source)
        service->worker_host =
            arena_printf(d->arena, "%s-datasetworker-%ld", job, d->facts.index.number);

    size_t count = (size_t)service->num_readers;
    const char **hosts = arena_array(d->arena, count, sizeof *hosts);
    for (size_t i = 0; i < count; i++)
        hosts[i] = arena_printf(d->arena, "%s-datasetworker-%zu", job, i);
    service->readers = (struct host_list){hosts, count};
}

/* The layout gives no count of trainers. With --num-nodes, they are the chief and then workers. */
static void rank_trainers(struct detection *d, const char *job)
{
    struct facts *f = &d->facts;
    if (has_role(d, "chief"))
        set_number(&f->node_rank, 0, f->role.source);
    if (!f->num_nodes.source)
        return;
    if (has_role(d, "worker") && f->index.source)
        set_number(&f->node_rank, f->index.number + 1, f->index.source);
    if (job)
        d->peer_names = (struct peer_names){.first = arena_printf(d->arena, "%s-chief-0", job),
                                            .stem = arena_printf(d->arena, "%s-worker", job),
                                            .suffix = "",
                                            .source = f->job.source};
}

/* The variable may well be the training script's own, as in TASK_TYPE=CAUSAL_LM. */
static bool names_a_role(struct detection *d, const char *variable)
{
    static const char *const roles[] = {"chief", "worker", "evaluator", "datasetworker",
                                        "datasetdispatcher"};
    const char *role = lookup(d, variable);
    for (size_t i = 0; role && i < COUNT_OF(roles); i++)
        if (strcasecmp(role, roles[i]) == 0)
            return true;
    return false;
}

bool is_tml_kubernetes(struct detection *d)
{
    /* With another role, it takes one more of the layout's variables. */
    return names_a_role(d, "SPEC_TYPE") ||
           (lookup(d, "SPEC_TYPE") &&
            (lookup(d, "MACHINES_CONFIG") || (lookup(d, "JOB_NAME") && lookup(d, "MY_POD_NAME"))));
}

void read_tml_kubernetes(struct detection *d)
{
    struct facts *f = &d->facts;
    read_role(d, "SPEC_TYPE", KUBERNETES_PORT);
    take_text(d, &f->job, "JOB_NAME");
    const char *job = f->job.text;

    const char *pod = lookup(d, "MY_POD_NAME");
    if (want(d, &f->index, "MY_POD_NAME") && pod && ordinal_of(pod) == UNKNOWN)
        reject(d, "MY_POD_NAME", "expected a name that ends in -INDEX, got \"%.100s\"", pod);
    set_number(&f->index, ordinal_of(pod), "MY_POD_NAME");

    read_machines_config(d);
    if (d->task->data_service.has_readers == 1 && job)
        name_data_service(d, job);

    if (is_torchrun(d) && !f->is_not_a_node)
        read_torchrun(d);
    else
        rank_trainers(d, job);
}

bool is_tml_slurm(struct detection *d)
{
    return names_a_role(d, "TASK_TYPE");
}

/* Returns the hosts that serve data and do not train. */
static struct host_list read_slurm_data_service(struct detection *d)
{
    struct data_service *service = &d->task->data_service;
    const char *has_readers = lookup(d, "HAS_READERS");
    service->has_readers = has_readers && strcasecmp(has_readers, "true") == 0;
    if (!service->has_readers && !service->is_reader)
        return (struct host_list){0};

    const char *source;
    struct host_list readers = slurm_group(d, READER_GROUP, &source);
    if (service->is_reader && want(d, &d->facts.index, source))
        set_number(&d->facts.index, find_host(readers, d->facts.host.text), source);
    if (!service->has_readers)
        return (struct host_list){0};

    struct host_list dispatchers = slurm_group(d, DISPATCHER_GROUP, NULL);
    service->dispatcher_host = dispatchers.count ? dispatchers.hosts[0] : NULL;
    service->worker_host = lookup(d, "SLURMD_NODENAME") ? d->facts.host.text : NULL;
    service->readers = readers;
    service->num_readers = readers.count ? (long)readers.count : UNKNOWN;

    /* Without a third group, the trainers share the dispatcher's. */
    struct host_list others = readers;
    if (slurm_group(d, READER_GROUP + 1, NULL).count)
        add_hosts(d, source, dispatchers, &others);
    return others;
}

void read_tml_slurm(struct detection *d)
{
    struct facts *f = &d->facts;
    read_role(d, "TASK_TYPE", SLURM_PORT);
    struct host_list others = read_slurm_data_service(d);
    if (!d->task->data_service.is_reader || !others.count)
        take_rank(d, &f->index, "SLURM_PROCID");

    /* Outside a step, the job's node lists do not single out the trainers. */
    if (!f->is_not_a_node && is_torchrun(d))
        read_torchrun(d);
    else if (!f->is_not_a_node && (is_slurm_step(d) || !others.count))
        read_slurm_without(d, others);
    else
        take_slurm_job(d, true);
}
