#include "collector_metrics.h"

#include "base/clock.h"
#include "collector/losses.h"

/*
 * These are gauges over a window, and not counters. A counter's first sample shows no increase, so
 * an alert on it would miss each job's first failure.
 */
#define OUTCOME_WINDOW (15 * MINUTE)
#define NODE_WINDOW (24 * HOUR)

enum { MOST_NAMESPACES = 100, MOST_NODES = 50 };

static void add_namespace(struct exposition *out, const struct namespace_tally *row)
{
    for (int status = 1; status < RUN_STATUSES; status++)
        if (row->runs_in_status[status])
            metric_sample(out, (double)row->runs_in_status[status], "job_namespace", row->namespace,
                          "status", status_name(PART_RUN, status), NULL);
}

static void add_namespaces(struct exposition *out, const struct namespace_tally *rows, size_t count)
{
    metric_family(out, "namespace_runs", "Runs, by namespace and status.");
    struct namespace_tally others = {.namespace = OTHERS};
    for (size_t i = 0; i < count; i++) {
        if (i < MOST_NAMESPACES && strcmp(rows[i].namespace, OTHERS) != 0) {
            add_namespace(out, &rows[i]);
            continue;
        }
        for (int status = 1; status < RUN_STATUSES; status++)
            others.runs_in_status[status] += rows[i].runs_in_status[status];
    }
    add_namespace(out, &others);
}

static void add_outcomes(struct exposition *out, const struct store *store, struct arena *arena)
{
    size_t count;
    const struct outcome_tally *rows =
        tally_outcomes(store, clock_wall() - OUTCOME_WINDOW, arena, &count);
    metric_family(out, "recent_outcomes", "Jobs that failed or ended in the last 15 minutes.");
    for (const struct outcome_tally *row = rows; row < rows + count; row++)
        metric_sample(out, (double)row->runs, "job_namespace", row->namespace, "job_name", row->job,
                      "outcome", enum_word(OUR_TYPE(collected__outcome), row->outcome, arena),
                      "kind", row->kind ? enum_word(OUR_TYPE(kind), row->kind, arena) : "none",
                      NULL);
}

static void add_nodes(struct exposition *out, const struct store *store, struct arena *arena)
{
    size_t count;
    const struct node_tally *nodes =
        tally_nodes((struct tally_scope){store, NULL, clock_wall() - NODE_WINDOW}, arena, &count);
    metric_family(out, "node_jobs_blamed", "Different jobs that each machine broke in 24 hours.");
    for (size_t i = 0; i < count && i < MOST_NODES; i++)
        metric_sample(out, (double)nodes[i].jobs_blamed, "job_node", nodes[i].node, NULL);
}

static void add_losses(struct exposition *out, const struct store *store, struct arena *arena)
{
    static const char *const families[][3] = {
        [BY_NAMESPACE] = {"namespace_gpu_hours_lost", "job_namespace",
                          "GPU-hours lost in 24 hours, by namespace."},
        [BY_KIND] = {"kind_gpu_hours_lost", "kind",
                     "GPU-hours lost in 24 hours, by kind of cause."},
        [BY_NODE] = {"node_gpu_hours_lost", "job_node", "GPU-hours lost in 24 hours, by machine."}};
    uint64_t now = clock_wall();
    for (enum loss_grouping by = 0; by < LOSS_GROUPINGS; by++) {
        size_t count;
        const struct loss_tally *rows = tally_losses(
            (struct tally_scope){store, NULL, now - NODE_WINDOW}, by, now, arena, &count);
        metric_family(out, families[by][0], families[by][2]);
        for (size_t i = 0; i < count && i < MOST_NAMESPACES; i++)
            metric_sample(out, rows[i].gpu_hours, families[by][1], rows[i].key, NULL);
    }
}

void fleet_metrics_add(struct exposition *out, const struct route_context *context)
{
    AUTO_ARENA struct arena arena = {0};
    size_t count;
    const struct namespace_tally *rows =
        tally_namespaces((struct tally_scope){context->store}, &arena, &count);
    if (!context->has_push_token && !tally_has_pushed_runs(rows, count))
        return;
    add_namespaces(out, rows, count);
    add_outcomes(out, context->store, &arena);
    add_nodes(out, context->store, &arena);
    add_losses(out, context->store, &arena);
    metric_single(out, "pushes_without_room_total", (double)context->pushes_without_room,
                  "Pushes refused because of --max-runs, --max-state or a full disk.");
}
