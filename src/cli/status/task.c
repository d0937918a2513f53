/* Who this pod is, and where the others are. */
#include <inttypes.h>

#include "views.h"

static void add_fact(struct table *table, const char *label, const json_t *object, const char *key)
{
    if (!json_in_get(object, key))
        return;
    table_add(table, label);
    table_add_member(table, object, key);
}

static void add_place(struct table *table, const char *label, const json_t *task, const char *key,
                      const char *count_key)
{
    if (!json_in_get(task, key) || !json_in_get(task, count_key)) {
        add_fact(table, label, task, key);
        return;
    }
    table_add(table, label);
    table_addf(table, "%" PRIu64 " of %" PRIu64, uint_at(task, key), uint_at(task, count_key));
}

void status_write_task(struct buf *out, const json_t *task, const json_t *addresses)
{
    AUTO_TABLE struct table table = {.columns = 2};
    add_fact(&table, "Job", task, "job");
    add_fact(&table, "Namespace", task, "namespace");
    add_fact(&table, "Host", task, "host");
    add_fact(&table, "Launcher", task, "launcher");
    if (json_in_get(task, "role")) {
        AUTO_BUF struct buf role = {0};
        buf_printf(&role, "%s%s", text_at(task, "role"), json_in_get(task, "index") ? " " : "");
        buf_add_value(&role, json_in_get(task, "index"));
        table_add(&table, "Role");
        table_addf(&table, "%s%s", buf_text(&role),
                   json_is_true(json_in_get(task, "is_chief")) ? " (chief)" : "");
    }
    add_place(&table, "Node", task, "node_rank", "num_nodes");
    add_place(&table, "Process", task, "rank", "world_size");
    add_fact(&table, "Coordinator", task, "coordinator");
    add_fact(&table, "Dispatcher", json_in_get(task, "data_service"), "dispatcher_address");

    const char *trainer;
    json_t *address;
    json_object_foreach (json_in_get(addresses, "trainer_controllers"), trainer, address) {
        table_addf(&table, "Trainer %s", trainer);
        table_add(&table, json_in_text(address));
    }
    add_fact(&table, "Inference", addresses, "inference_controller");
    add_fact(&table, "Object store", addresses, "object_store");
    table_write(out, &table);
    buf_putc(out, '\n');
}
