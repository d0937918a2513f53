/* TensorFlow's TF_CONFIG and Vertex AI's CLUSTER_SPEC, which have the same shape. */
#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

/* The task types that train, in rank order. Others serve parameters or evaluate. */
static const char *const node_types[] = {"chief", "master", "workerpool0", "worker", "workerpool1"};

static bool is_node_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(node_types); i++)
        if (text_equal(type, node_types[i]))
            return true;
    return false;
}

static void read_task(struct detection *d, const char *name, const json_t *task)
{
    const json_t *type = json_in_get(task, "type"), *index = json_in_get(task, "index");
    uint64_t number;
    if (task && (!json_is_object(task) || (type && !json_in_text(type))))
        reject(d, name, "task: expected an object whose type is a string");
    set_role(d, json_in_text(type), name);
    if (index && json_in_uint(index, MAX_HOSTS - 1, &number))
        set_number(&d->facts.index, (long)number, name);
    else if (index)
        reject(d, name, "task.index: expected a whole number below %d", MAX_HOSTS);
}

static void check_own_entry(struct detection *d, const char *name, const json_t *cluster)
{
    const struct facts *f = &d->facts;
    if (!f->role.source || !f->index.source)
        return;
    const json_t *own = json_in_get(cluster, f->role.text);
    /* TensorFlow leaves an evaluator out of the cluster. */
    if ((own || is_node_type(f->role.text)) && f->index.number >= (long)json_array_size(own))
        reject(d, name, "%s %ld is not in the cluster, which lists %zu of that type", f->role.text,
               f->index.number, json_array_size(own));
}

static void read_cluster(struct detection *d, const char *name, const json_t *cluster)
{
    struct facts *f = &d->facts;
    struct host_list nodes = {0};
    for (size_t i = 0; i < COUNT_OF(node_types); i++) {
        const json_t *members = json_in_get(cluster, node_types[i]);
        size_t before = nodes.count;
        add_json_hosts(d, name, members, &nodes);
        if (has_role(d, node_types[i]) && f->index.source)
            set_number(&f->node_rank, (long)before + f->index.number, name);
        if (before || !nodes.count)
            continue;
        set_coordinator(d, json_in_text(json_array_get(members, 0)), name);
        const char *suffix = arena_printf(d->arena, "-%s-0", node_types[i]);
        set_text(d, &f->job, before_suffix(d, first_label(d, nodes.hosts[0]), suffix), name);
    }
    check_own_entry(d, name, cluster);
    set_peers(d, nodes, name);
}

static void read_spec(struct detection *d, const char *name)
{
    struct facts *f = &d->facts;
    struct fact *const given[] = {&f->role,
                                  &f->index,
                                  &f->node_rank,
                                  &f->num_nodes,
                                  &f->peers,
                                  &f->coordinator_host,
                                  &f->coordinator_port};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        want(d, given[i], name);

    json_auto_t *spec = lookup_json(d, name, JSON_OBJECT);
    read_task(d, name, json_in_get(spec, "task"));
    const json_t *cluster = json_in_get(spec, "cluster");
    if (cluster && !json_is_object(cluster))
        reject(d, name, "cluster: expected an object");
    /* A sparse cluster, whose workers are a map, shows only a part of the job. */
    if (json_object_size(cluster) && !json_is_object(json_object_get(cluster, "worker")))
        read_cluster(d, name, cluster);
}

/* What the role alone says, for when the cluster is sparse or out of sight. */
static void rank_by_role(struct detection *d)
{
    struct facts *f = &d->facts;
    if (!f->role.source)
        return;
    f->is_not_a_node = !is_node_type(f->role.text);
    if (f->node_rank.source || f->is_not_a_node)
        return;
    if (f->index.number > 0)
        set_number(&f->is_chief, false, f->index.source);
    else if (has_role(d, "chief") || has_role(d, "master") || has_role(d, "workerpool0"))
        set_number(&f->node_rank, 0, f->role.source);
    else if (text_equal(lookup(d, KUBEFLOW "job-role"), "master"))
        set_number(&f->node_rank, 0, KUBEFLOW "job-role");
    else if (lookup(d, KUBEFLOW "replica-type"))
        set_number(&f->is_chief, false, KUBEFLOW "job-role");
}

bool is_vertex(struct detection *d)
{
    return lookup(d, "CLUSTER_SPEC");
}

void read_vertex(struct detection *d)
{
    take_text(d, &d->facts.job, "CLOUD_ML_JOB_ID");
    read_spec(d, "CLUSTER_SPEC");
    rank_by_role(d);
}

bool is_tf_config(struct detection *d)
{
    return lookup(d, "TF_CONFIG") || has_kubeflow_operator(d, "tfjob-controller");
}

void read_tf_config(struct detection *d)
{
    struct facts *f = &d->facts;
    if (!f->job.source)
        take_enclosing_job(d);
    read_spec(d, "TF_CONFIG");
    take_kubeflow_replica(d);
    rank_by_role(d);
    if (f->role.source) {
        const char *suffix = arena_printf(d->arena, "-%s-%ld", f->role.text, f->index.number);
        set_text(d, &f->job, before_suffix(d, f->host.text, suffix), f->host.source);
    }
}
