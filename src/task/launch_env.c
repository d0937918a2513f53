#include "task/launch_env.h"

#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/json_out.h"
#include "base/text.h"

/* Variables are added for the facts that are known. The first that is not is remembered. */
struct builder {
    const struct task *task;
    json_t *variables;
    const char *missing;
    bool has_whole_target;
};

static void put_text(struct builder *b, const char *name, const char *value, const char *fact)
{
    if (value)
        json_object_set_new(b->variables, name, json_text_or_null(value));
    else if (!b->missing)
        b->missing = fact;
}

static void put_number(struct builder *b, const char *name, long value, const char *fact)
{
    AUTO_FREE char *text = value == UNKNOWN ? NULL : xasprintf("%ld", value);
    put_text(b, name, text, fact);
}

static void put_coordinator(struct builder *b, const char *name)
{
    const struct task *task = b->task;
    AUTO_BUF struct buf address = {0};
    if (task->coordinator_host && task->coordinator_port != UNKNOWN)
        buf_add_endpoint(&address, task->coordinator_host, (int)task->coordinator_port);
    put_text(b, name, address.size ? buf_text(&address) : NULL, "coordinator");
}

static void add_torchrun(struct builder *b)
{
    const struct task *task = b->task;
    put_number(b, "PET_NNODES", task->num_nodes, "num_nodes");
    put_number(b, "PET_NODE_RANK", task->node_rank, "node_rank");
    put_text(b, "PET_MASTER_ADDR", task->coordinator_host, "coordinator_host");
    put_number(b, "PET_MASTER_PORT", task->coordinator_port, "coordinator_port");
    put_number(b, "PET_NPROC_PER_NODE", task->nproc_per_node, NULL);

    /* Only the static rendezvous, torchrun's default, honours the node rank. */
    if (task->has_own_rendezvous && !b->missing) {
        put_text(b, "PET_RDZV_BACKEND", "static", NULL);
        put_coordinator(b, "PET_RDZV_ENDPOINT");
    }
}

static void add_torch(struct builder *b)
{
    const struct task *task = b->task;
    put_text(b, "MASTER_ADDR", task->coordinator_host, "coordinator_host");
    put_number(b, "MASTER_PORT", task->coordinator_port, "coordinator_port");
    put_number(b, "RANK", task->rank, "rank");
    put_number(b, "WORLD_SIZE", task->world_size, "world_size");
    put_number(b, "LOCAL_RANK", task->local_rank, "local_rank");
    put_number(b, "NODE_RANK", task->node_rank, NULL);
}

static void add_jax(struct builder *b)
{
    const struct task *task = b->task;
    bool by_process = task->rank != UNKNOWN;
    put_coordinator(b, "JAX_COORDINATOR_ADDRESS");
    put_number(b, "JAX_NUM_PROCESSES", by_process ? task->world_size : task->num_nodes,
               by_process ? "world_size" : "num_nodes");
    put_number(b, "JAX_PROCESS_ID", by_process ? task->rank : task->node_rank, "node_rank");
}

/* TF_CONFIG names one worker on each node. */
static bool fits_tensorflow(const struct task *task)
{
    return task->tf_config || task->world_size <= task->num_nodes;
}

static void add_tensorflow(struct builder *b)
{
    const struct task *task = b->task;
    const char *missing = !task->peers.hosts                  ? "peers"
                          : task->node_rank == UNKNOWN        ? "node_rank"
                          : task->coordinator_port == UNKNOWN ? "coordinator_port"
                                                              : NULL;
    if (task->tf_config || missing) {
        put_text(b, "TF_CONFIG", task->tf_config, missing);
        return;
    }
    if (!fits_tensorflow(task))
        return;
    AUTO_BUF struct buf config = {0}, address = {0};
    buf_puts(&config, "{\"cluster\":{\"worker\":[");
    for (size_t i = 0; i < task->peers.count; i++) {
        address.size = 0;
        buf_add_endpoint(&address, task->peers.hosts[i], (int)task->coordinator_port);
        json_out_text(&config, buf_text(&address));
    }
    buf_printf(&config, "]},\"task\":{\"type\":\"worker\",\"index\":%ld}}", task->node_rank);
    put_text(b, "TF_CONFIG", buf_text(&config), NULL);
}

static const struct target {
    const char *name;
    void (*add)(struct builder *b);
} all_targets[] = {
    {"torchrun", add_torchrun},
    {"torch", add_torch},
    {"jax", add_jax},
    {"tensorflow", add_tensorflow},
};

static const struct target *find_target(const char *name, enum error_kind kind, struct error *err)
{
    for (const struct target *target = all_targets; target < all_targets + COUNT_OF(all_targets);
         target++)
        if (text_equal(target->name, name))
            return target;
    error_set(err, kind, "no such target \"%.100s\"; expected torchrun, torch, jax or tensorflow",
              name);
    return NULL;
}

static bool build(struct builder *b, const char *target, struct error *err)
{
    const struct target *found = find_target(target, ERR_NOT_FOUND, err);
    if (!found)
        return false;
    found->add(b);
    const struct task *task = b->task;
    if (b->missing)
        return task_fail_unknown(task, b->missing, err);
    if (found->add == add_tensorflow && !fits_tensorflow(task))
        return fail(err, ERR_NOT_FOUND,
                    "TF_CONFIG is not known: it names one worker on each node, but %ld processes "
                    "share %ld nodes",
                    task->world_size, task->num_nodes);
    return true;
}

json_t *launch_env(const struct task *task, const char *target, struct error *err)
{
    struct builder b = {.task = task, .variables = must(json_object())};
    if (build(&b, target, err))
        return b.variables;
    json_decref(b.variables);
    return NULL;
}

/* Only checks the names if `b` is NULL. */
static bool add_targets(struct builder *b, const char *targets, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(targets);
    size_t count = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, ", "));) {
        if (!*name && (rest || count))
            continue;
        const struct target *target = find_target(name, ERR_MALFORMED, err);
        if (!target)
            return false;
        count++;
        if (b) {
            b->missing = NULL;
            target->add(b);
            b->has_whole_target |= !b->missing;
        }
    }
    return true;
}

bool launch_env_check_targets(const char *targets, struct error *err)
{
    return add_targets(NULL, targets, err);
}

bool launch_env_check_known(const struct task *task, const char *targets, struct error *err)
{
    json_auto_t *variables = must(json_object());
    struct builder b = {.task = task, .variables = variables};
    return add_targets(&b, targets, err) &&
           (b.has_whole_target || task_fail_unknown(task, b.missing, err));
}

json_t *launch_env_known(const struct task *task, const char *targets)
{
    struct builder b = {.task = task, .variables = must(json_object())};
    struct error ignored;
    add_targets(&b, targets, &ignored);
    /* Alone, a launcher on one node picks a free port, and two of them can share a machine. */
    if (task->num_nodes == 1 && task->has_default_port && !task->has_own_rendezvous) {
        json_object_del(b.variables, "PET_MASTER_ADDR");
        json_object_del(b.variables, "PET_MASTER_PORT");
        if (task->rank == UNKNOWN)
            json_object_del(b.variables, "MASTER_PORT");
    }
    return b.variables;
}

static void add_sh_line(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "export %s='", name);
    for (; *value; value++) {
        if (*value == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *value);
    }
    buf_puts(out, "'\n");
}

/* Readers of dotenv files differ, so each value gets the plainest form that keeps it as text. */
static void add_dotenv_line(struct buf *out, const char *name, const char *value)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-.:/[]";
    if (!value[strspn(value, plain)]) {
        buf_printf(out, "%s=%s\n", name, value);
    } else if (!strpbrk(value, "'\\")) {
        buf_printf(out, "%s='%s'\n", name, value);
    } else {
        buf_printf(out, "%s=\"", name);
        for (; *value; value++) {
            if (strchr("\\\"$`", *value))
                buf_putc(out, '\\');
            buf_putc(out, *value);
        }
        buf_puts(out, "\"\n");
    }
}

bool launch_env_render(json_t *variables, const char *format, struct buf *out, struct error *err)
{
    if (text_equal(format, "json")) {
        json_out_value(out, variables);
        buf_putc(out, '\n');
        return true;
    }
    bool is_sh = text_equal(format, "sh");
    if (!is_sh && !text_equal(format, "dotenv"))
        return fail(err, ERR_MALFORMED, "format: expected sh, dotenv or json, got \"%.100s\"",
                    format);
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value)
        (is_sh ? add_sh_line : add_dotenv_line)(out, name, json_string_value(value));
    return true;
}
