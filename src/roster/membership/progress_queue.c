#include "progress_queue.h"

#include "base/json_in.h"
#include "base/limits.h"

void progress_queue_free(struct progress_queue *queue)
{
    json_decref(queue->unsent);
    json_decref(queue->metric_names);
}

void progress_bodies_merge(json_t **earlier, json_t *later)
{
    AUTO_ARENA struct arena arena = {0};
    struct progress_report ignored_report;
    struct error ignored;
    json_auto_t *copy = must(json_deep_copy(later));
    if (*earlier && json_object_update_recursive(*earlier, copy) == 0 &&
        progress_read(*earlier, &arena, &ignored_report, &ignored))
        return;
    json_decref(*earlier);
    *earlier = json_incref(copy);
}

static bool add_metric_names(struct progress_queue *queue, const struct progress_report *report,
                             const struct run *run, struct arena *arena, struct error *err)
{
    bool has_new_name = false;
    for (size_t i = 0; i < report->metric_count && !has_new_name; i++)
        has_new_name = !json_object_get(queue->metric_names, report->metrics[i].name);
    if (!has_new_name)
        return true;

    json_auto_t *names = must(queue->metric_names ? json_copy(queue->metric_names) : json_object());
    const struct part *part = run ? run_part(run, PART_PROGRESS) : NULL;
    const Progress *stored = part ? part_unpack(part, arena) : NULL;
    for (size_t i = 0; stored && i < stored->n_metrics; i++)
        json_object_set_new(names, stored->metrics[i]->name, json_true());
    for (size_t i = 0; i < report->metric_count; i++)
        json_object_set_new(names, report->metrics[i].name, json_true());
    if (json_object_size(names) > MAX_METRICS)
        return fail(err, ERR_TOO_LARGE, "metrics: a run may have %d at most", MAX_METRICS);
    json_decref(queue->metric_names);
    queue->metric_names = json_incref(names);
    return true;
}

/* A boolean, or an integer too big for jansson, goes on as the plain number that it was read as. */
static void make_plain(json_t *holder, const char *key)
{
    const json_t *value = json_object_get(holder, key);
    double number = json_is_true(value);
    if (json_is_boolean(value) ||
        (json_is_string(value) && json_in_is_number(value) && json_in_double(value, &number))) {
        json_t *plain = json_real(number);
        json_object_set_new(holder, key, plain ? plain : json_string(number < 0 ? "-inf" : "inf"));
    }
}

static void make_metrics_plain(json_t *body)
{
    const char *name;
    size_t index;
    json_t *value, *own = json_object_get(body, "metrics");
    json_object_foreach (own, name, value)
        make_plain(own, name);
    json_array_foreach (json_object_get(json_object_get(body, "trainerStatus"), "metrics"), index,
                        value)
        make_plain(value, "value");
}

bool progress_queue_add(struct progress_queue *queue, json_t *body, const struct run *run,
                        struct progress_report *report, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (!progress_read(body, &arena, report, err) ||
        !add_metric_names(queue, report, run, &arena, err))
        return false;
    report->metrics = NULL;
    /* Unknown keys would pile up in the queue, and an older chief would refuse them. */
    progress_drop_ignored(body);
    make_metrics_plain(body);
    if (json_object_size(body))
        progress_bodies_merge(&queue->unsent, body);
    return true;
}

json_t *progress_queue_take(struct progress_queue *queue)
{
    json_t *body = queue->unsent;
    queue->unsent = NULL;
    return body;
}

void progress_queue_put_back(struct progress_queue *queue, json_t *body)
{
    json_auto_t *later = progress_queue_take(queue);
    queue->unsent = json_incref(body);
    if (later)
        progress_bodies_merge(&queue->unsent, later);
}
