/* Managed services: SageMaker, SkyPilot, AWS Batch and GKE's TPUs. */
#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

#define SAGEMAKER_FILE "resourceconfig.json"

enum { MAX_INSTANCE_GROUPS = 100 };

bool is_sagemaker(struct detection *d)
{
    return lookup(d, "SM_HOSTS") || d->inputs->sagemaker_config;
}

static bool has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list) && i < MAX_INSTANCE_GROUPS; i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

/* As it is, unless `order` has every item. */
static json_t *in_order_of(json_t *chosen, const json_t *order)
{
    json_auto_t *ordered = must(json_array());
    for (size_t i = 0; i < json_array_size(order) && i < MAX_INSTANCE_GROUPS; i++)
        if (has_item(chosen, json_array_get(order, i)))
            json_array_append(ordered, json_array_get(order, i));
    return json_incref(json_array_size(ordered) == json_array_size(chosen) ? ordered : chosen);
}

/* With instance groups, only those that the job's distribution names are training nodes. */
static struct host_list sagemaker_training_groups(struct detection *d)
{
    const char *name = "SM_INSTANCE_GROUPS_DICT";
    struct host_list hosts = {0};
    json_auto_t *chosen = lookup_json(d, "SM_DISTRIBUTION_INSTANCE_GROUPS", JSON_ARRAY);
    json_auto_t *groups = json_array_size(chosen) ? lookup_json(d, name, JSON_OBJECT) : NULL;
    json_auto_t *listed = must(json_array());
    /* SageMaker's order is that of all the groups, however the distribution lists them. */
    json_auto_t *order = lookup_json(d, "SM_INSTANCE_GROUPS", JSON_ARRAY);
    json_auto_t *ordered = in_order_of(chosen, order);
    for (size_t i = 0; groups && i < json_array_size(ordered) && !d->failed; i++) {
        const char *key = json_in_text(json_array_get(ordered, i));
        json_t *members = json_object_get(key ? json_object_get(groups, key) : NULL, "hosts");
        if (json_array_size(listed) > MAX_HOSTS)
            break;
        if (json_array_extend(listed, members) != 0)
            reject(d, name, "expected hosts for each of SM_DISTRIBUTION_INSTANCE_GROUPS");
    }
    add_json_hosts(d, name, listed, &hosts);
    return hosts;
}

void read_sagemaker(struct detection *d)
{
    struct facts *f = &d->facts;
    take_text(d, &f->job, "TRAINING_JOB_NAME");

    bool from_file = !lookup(d, "SM_HOSTS") && d->inputs->sagemaker_config;
    const char *source = from_file ? SAGEMAKER_FILE : "SM_HOSTS";
    const char *own_source = from_file ? SAGEMAKER_FILE : "SM_CURRENT_HOST";
    json_auto_t *given = from_file ? parse_json(d, source, d->inputs->sagemaker_config, JSON_OBJECT)
                                   : lookup_json(d, source, JSON_ARRAY);
    const char *own =
        from_file ? json_in_text(json_object_get(given, "current_host")) : lookup(d, own_source);
    struct host_list hosts = {0};
    add_json_hosts(d, source, from_file ? json_object_get(given, "hosts") : given, &hosts);
    if (own && find_host(hosts, own) == UNKNOWN)
        reject(d, own_source, "\"%.100s\" is not among the hosts of %s", own, source);

    struct host_list trainers = sagemaker_training_groups(d);
    if (trainers.count) {
        hosts = trainers;
        source = "SM_INSTANCE_GROUPS_DICT";
    }
    set_peers(d, hosts, source);
    want(d, &f->node_rank, "SM_CURRENT_HOST");
    set_number(&f->node_rank, find_host(hosts, own), own_source);
    f->is_not_a_node = own && !f->node_rank.source;
}

bool is_skypilot(struct detection *d)
{
    return lookup(d, "SKYPILOT_NODE_RANK") || lookup(d, "SKYPILOT_SETUP_NODE_RANK");
}

void read_skypilot(struct detection *d)
{
    struct facts *f = &d->facts;
    take_text(d, &f->job, "SKYPILOT_TASK_ID");
    take_rank(d, &f->node_rank, "SKYPILOT_NODE_RANK");
    take_rank(d, &f->node_rank, "SKYPILOT_SETUP_NODE_RANK");
    take_count(d, &f->num_nodes, "SKYPILOT_NUM_NODES");
    set_peers(d, lookup_hosts(d, "SKYPILOT_NODE_IPS"), "SKYPILOT_NODE_IPS");
    set_peers(d, lookup_hosts(d, "SKYPILOT_SETUP_NODE_IPS"), "SKYPILOT_SETUP_NODE_IPS");
}

bool is_aws_batch(struct detection *d)
{
    return lookup(d, "AWS_BATCH_JOB_NODE_INDEX");
}

/* Only the main node's address is given, so that is node 0, whatever its index. */
void read_aws_batch(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *id = lookup(d, "AWS_BATCH_JOB_ID"), *source = "AWS_BATCH_JOB_NODE_INDEX";
    if (id && *id != '#')
        set_text(d, &f->job, arena_strndup(d->arena, id, strcspn(id, "#")), "AWS_BATCH_JOB_ID");
    long index = lookup_number(d, source, 0, MAX_HOSTS - 1);
    long main_index = lookup_number(d, "AWS_BATCH_JOB_MAIN_NODE_INDEX", 0, MAX_HOSTS - 1);
    main_index = main_index == UNKNOWN ? 0 : main_index;
    set_number(&f->node_rank, index == main_index ? 0 : index == 0 ? main_index : index, source);
    take_count(d, &f->num_nodes, "AWS_BATCH_JOB_NUM_NODES");
    take_coordinator(d, "AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS");
    if (index == main_index)
        set_text(d, &f->coordinator_host, f->host.text, f->host.source);
}

static const char *tpu_hosts_variable(struct detection *d)
{
    return lookup(d, "TPU_PROCESS_ADDRESSES") ? "TPU_PROCESS_ADDRESSES" : "TPU_WORKER_HOSTNAMES";
}

/* A slice of one host calls itself localhost, which says nothing of the job around it. */
bool is_gke_tpu(struct detection *d)
{
    const char *hosts = lookup(d, tpu_hosts_variable(d));
    return hosts && (!(host_is_loopback(hosts) || text_after(hosts, "localhost:")) ||
                     lookup(d, "MEGASCALE_NUM_SLICES"));
}

/* A host may be listed once per container. Returns what was entry `id`'s place afterwards. */
static long drop_repeats(struct host_list *list, long id)
{
    long place = UNKNOWN;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!kept || !text_equal(list->hosts[i], list->hosts[kept - 1]))
            list->hosts[kept++] = list->hosts[i];
        if ((long)i == id)
            place = (long)kept - 1;
    }
    list->count = kept;
    return place;
}

void read_gke_tpu(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *source = tpu_hosts_variable(d);
    struct host_list slice = lookup_hosts(d, source);
    size_t processes = slice.count;
    take_rank(d, &f->index, "TPU_WORKER_ID");
    want(d, &f->node_rank, f->index.source ? "MEGASCALE_SLICE_ID" : "TPU_WORKER_ID");
    long place = drop_repeats(&slice, f->index.number);
    if (f->index.source && slice.count && place == UNKNOWN)
        reject(d, f->index.source, "%ld is past the end of %s", f->index.number, source);

    /* A port in this address is one that Megascale itself listens on. */
    const char *name = "MEGASCALE_COORDINATOR_ADDRESS";
    want(d, &f->coordinator_host, name);
    set_text(d, &f->coordinator_host, parse_host(d, name, lookup(d, name), NULL), name);

    long slices = lookup_number(d, "MEGASCALE_NUM_SLICES", 1, MAX_HOSTS);
    if (slices <= 1) {
        set_number(&f->node_rank, place, f->index.source);
        set_peers(d, slice, source);
        if (processes > slice.count && lookup(d, "TPU_PROCESS_ADDRESSES")) {
            set_same(&f->rank, &f->index);
            set_number(&f->world_size, (long)processes, source);
        }
    } else if (slice.count) {
        long slice_id = lookup_number(d, "MEGASCALE_SLICE_ID", 0, slices - 1);
        set_number(&f->num_nodes, slices * (long)slice.count, "MEGASCALE_NUM_SLICES");
        if (slice_id != UNKNOWN && place != UNKNOWN)
            set_number(&f->node_rank, slice_id * (long)slice.count + place, "MEGASCALE_SLICE_ID");
    }
    if (!f->job.source)
        take_enclosing_job(d);
}
