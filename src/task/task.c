/* A task as JSON, and the reason why one of its facts is null. */
#include "task/task.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/text.h"
#include "task/facts.h"

enum { FLIGHT_PORT = 2222 };

#define FIELD(name, flag)                                                                          \
    {                                                                                              \
#name, offsetof(struct facts, name), flag                                                  \
    }

static const struct field {
    const char *name;
    size_t offset;
    const char *flag;
} fields[] = {
    FIELD(job, "--job"),
    FIELD(namespace, "--namespace"),
    FIELD(host, NULL),
    FIELD(role, "--role"),
    FIELD(index, "--index"),
    FIELD(is_chief, "--node-rank"),
    FIELD(node_rank, "--node-rank"),
    FIELD(num_nodes, "--num-nodes"),
    FIELD(rank, "--nproc-per-node"),
    FIELD(world_size, "--nproc-per-node"),
    FIELD(local_rank, "--nproc-per-node"),
    FIELD(nproc_per_node, "--nproc-per-node"),
    FIELD(coordinator_host, "--coordinator"),
    FIELD(coordinator_port, "--coordinator-port"),
    FIELD(peers, NULL),
};

static const struct fact *fact_of(const struct task *task, const struct field *field)
{
    return (const struct fact *)(const void *)((const char *)task->facts + field->offset);
}

static json_t *number_or_null(long number)
{
    return number == UNKNOWN ? json_null() : json_integer(number);
}

static json_t *boolean_or_null(int value)
{
    return value == UNKNOWN ? json_null() : json_boolean(value);
}

static json_t *address_or_null(const char *scheme, const char *host, long port)
{
    if (!host || port == UNKNOWN)
        return json_null();
    AUTO_BUF struct buf address = {0};
    buf_puts(&address, scheme);
    buf_add_endpoint(&address, host, (int)port);
    return json_text_or_null(buf_text(&address));
}

static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, must(value));
}

static json_t *data_service_to_json(const struct data_service *service)
{
    json_t *flight = service->readers.hosts || !service->num_readers ? json_array() : json_null();
    for (size_t i = 0; service->readers.hosts && i < service->readers.count; i++)
        json_array_append_new(flight,
                              address_or_null("grpc://", service->readers.hosts[i], FLIGHT_PORT));

    json_t *out = must(json_object());
    put(out, "is_reader", json_boolean(service->is_reader));
    put(out, "is_dispatcher", json_boolean(service->is_dispatcher));
    put(out, "should_start", json_boolean(service->is_reader || service->is_dispatcher));
    put(out, "has_readers", boolean_or_null(service->has_readers));
    put(out, "port", number_or_null(service->port));
    put(out, "url", address_or_null("grpc://", service->dispatcher_host, service->port));
    put(out, "dispatcher_address", address_or_null("", service->dispatcher_host, service->port));
    put(out, "worker_address", address_or_null("", service->worker_host, service->port));
    put(out, "num_readers", number_or_null(service->num_readers));
    put(out, "flight_server_addresses", flight);
    put(out, "journaling_dir", json_text_or_null(service->journaling_dir));
    return out;
}

json_t *task_to_json(const struct task *task)
{
    json_t *peers = task->peers.hosts ? json_array() : json_null();
    for (size_t i = 0; task->peers.hosts && i < task->peers.count; i++)
        json_array_append_new(peers, json_text_or_null(task->peers.hosts[i]));

    json_t *sources = must(json_object());
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (fact_of(task, field)->source)
            put(sources, field->name, json_text_or_null(fact_of(task, field)->source));

    json_t *out = must(json_object());
    put(out, "launcher", json_text_or_null(task->launcher));
    put(out, "job", json_text_or_null(task->job));
    put(out, "namespace", json_text_or_null(task->namespace));
    put(out, "host", json_text_or_null(task->host));
    put(out, "role", json_text_or_null(task->role));
    put(out, "index", number_or_null(task->index));
    put(out, "is_chief", boolean_or_null(task->is_chief));
    put(out, "node_rank", number_or_null(task->node_rank));
    put(out, "num_nodes", number_or_null(task->num_nodes));
    put(out, "rank", number_or_null(task->rank));
    put(out, "world_size", number_or_null(task->world_size));
    put(out, "local_rank", number_or_null(task->local_rank));
    put(out, "nproc_per_node", number_or_null(task->nproc_per_node));
    put(out, "coordinator_host", json_text_or_null(task->coordinator_host));
    put(out, "coordinator_port", number_or_null(task->coordinator_port));
    put(out, "coordinator", address_or_null("", task->coordinator_host, task->coordinator_port));
    put(out, "peers", peers);
    put(out, "data_service", data_service_to_json(&task->data_service));
    put(out, "sources", sources);
    return out;
}

/* "--num-nodes (ROLLCALL_NUM_NODES)" */
static void add_flag(struct buf *why, const char *flag)
{
    buf_printf(why, "%s (ROLLCALL_", flag);
    for (const char *at = flag + strlen("--"); *at; at++)
        buf_putc(why, (char)(*at == '-' ? '_' : toupper((unsigned char)*at)));
    buf_putc(why, ')');
}

static void add_missing(struct buf *why, const struct task *task, const char *wanted)
{
    if (task->unread_sign)
        buf_printf(why, "%s is set, so this is part of a job whose launcher rollcall cannot read",
                   task->unread_sign);
    else if (wanted && isupper((unsigned char)*wanted))
        buf_printf(why, "it would come from %s, which POST /v1/task can pass in", wanted);
    else if (wanted)
        buf_printf(why, "it would come from the label %s, through --labels-file", wanted);
    else if (task->launcher)
        buf_printf(why, "the launcher (%s) does not give it", task->launcher);
    else
        buf_puts(why, "no launcher was detected");
}

static void explain_data_service(const struct task *task, const char *name, struct buf *why)
{
    const struct data_service *service = &task->data_service;
    bool on_slurm = text_equal(task->launcher, "tml-slurm");
    if (service->port == UNKNOWN)
        buf_puts(why, "only the-algorithm-ml's layout has a data service; set SPEC_TYPE or "
                      "TASK_TYPE, or --launcher");
    else if (text_equal(name, "journaling_dir"))
        buf_puts(why, "set DATASET_JOURNALING_DIR");
    else if (service->has_readers == UNKNOWN)
        buf_puts(why, "set MACHINES_CONFIG");
    else if (!service->has_readers)
        buf_printf(why, "the job has no readers, according to %s",
                   on_slurm ? "HAS_READERS" : "dataset_worker in MACHINES_CONFIG");
    else if (!on_slurm)
        buf_puts(why, task->job ? "set MY_POD_NAME or --index" : "set JOB_NAME or --job");
    else if (text_equal(name, "worker_address"))
        buf_puts(why, "set SLURMD_NODENAME");
    else
        buf_printf(why, "set SLURM_JOB_NODELIST_HET_GROUP_%d",
                   text_equal(name, "num_readers") || text_equal(name, "flight_server_addresses"));
}

static void explain(const struct task *task, const char *name, struct buf *why);

static void explain_peers(const struct task *task, struct buf *why)
{
    if (task->facts->peers.wanted) {
        add_missing(why, task, task->facts->peers.wanted);
    } else if (task->num_nodes == UNKNOWN) {
        buf_puts(why, "it needs num_nodes, and ");
        explain(task, "num_nodes", why);
    } else if (!task->launcher) {
        buf_puts(why, "no launcher was detected; to name them JOB-I.SUBDOMAIN, pass --job and ");
        add_flag(why, "--subdomain");
    } else {
        buf_printf(why, "nothing that the launcher (%s) gives here names all %ld nodes",
                   task->launcher, task->num_nodes);
    }
}

static void explain_field(const struct task *task, const struct field *field, struct buf *why)
{
    const struct facts *f = task->facts;
    const struct fact *fact = fact_of(task, field);
    bool is_process_fact = fact == &f->rank || fact == &f->world_size || fact == &f->local_rank;

    if (f->is_not_a_node && (is_process_fact || fact == &f->node_rank)) {
        buf_printf(why,
                   "this task (role %s) is not one of the training nodes; to make it one, "
                   "pass ",
                   task->role ? task->role : "unknown");
        add_flag(why, "--node-rank");
    } else if (is_process_fact && task->local_rank == 0 && task->nproc_per_node == 1) {
        const char *needed = fact == &f->rank ? "node_rank" : "num_nodes";
        buf_printf(why, "it needs %s, and ", needed);
        explain(task, needed, why);
    } else if (is_process_fact && !fact->wanted) {
        buf_puts(why, "no launcher started this very process with a rank (RANK, SLURM_PROCID or "
                      "OMPI_COMM_WORLD_RANK); if each node runs one process, pass "
                      "--nproc-per-node 1");
    } else if (f->needs_subdomain && (fact == &f->peers || fact == &f->coordinator_host)) {
        buf_puts(why, "a pod has a DNS name only under a headless Service; name it with ");
        add_flag(why, "--subdomain");
        if (fact == &f->coordinator_host)
            buf_puts(why, ", or pass --coordinator");
        else if (task->num_nodes == UNKNOWN)
            buf_puts(why, ", and pass --num-nodes");
    } else if (fact == &f->peers) {
        explain_peers(task, why);
    } else {
        add_missing(why, task, fact == &f->is_chief ? f->node_rank.wanted : fact->wanted);
        if (field->flag) {
            buf_puts(why, "; supply it with ");
            add_flag(why, field->flag);
        }
    }
}

static void explain(const struct task *task, const char *name, struct buf *why)
{
    const char *service_field = text_after(name, "data_service/");
    if (service_field) {
        explain_data_service(task, service_field, why);
        return;
    }
    if (text_equal(name, "launcher")) {
        buf_puts(why, "no launcher's variables or labels are here; mount the pod's labels for "
                      "--labels-file, POST the variables to /v1/task, or pass ");
        add_flag(why, "--launcher");
        return;
    }
    if (text_equal(name, "coordinator"))
        name = task->coordinator_host ? "coordinator_port" : "coordinator_host";
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (text_equal(field->name, name))
            explain_field(task, field, why);
}

bool task_fail_unknown(const struct task *task, const char *path, struct error *err)
{
    AUTO_BUF struct buf why = {0};
    explain(task, path, &why);
    return fail(err, ERR_NOT_FOUND, "%.100s is not known%s%s", path, why.size ? ": " : "",
                buf_text(&why));
}

void task_free(struct task *task)
{
    if (task)
        arena_free(&task->arena);
    free(task);
}
