#include <math.h>

#include "base/json_in.h"
#include "base/limits.h"
#include "runs/progress.h"

static bool read_count(json_t *object, const char *key, int64_t *count, struct error *err)
{
    const json_t *value = json_in_get(object, key);
    return !value || json_in_int(value, 0, INT64_MAX, count) ||
           json_in_mismatch(key, "a whole number", value, err);
}

static bool read_amount(json_t *object, const char *key, double max, const char *expected,
                        double *amount, struct error *err)
{
    const json_t *value = json_in_get(object, key);
    return !value || (json_in_double(value, amount) && *amount >= 0 && *amount <= max) ||
           json_in_mismatch(key, expected, value, err);
}

static bool make_metrics(struct progress_report *report, size_t count, struct arena *arena,
                         struct error *err)
{
    if (count > MAX_METRICS)
        return fail(err, ERR_TOO_LARGE, "metrics: a run may have %d at most", MAX_METRICS);
    report->metrics = arena_array(arena, count, sizeof *report->metrics);
    return true;
}

static bool add_metric(struct progress_report *report, const char *name, const json_t *value,
                       bool allows_text, struct error *err)
{
    if (!name || !*name || strlen(name) > MAX_ID_BYTES)
        return fail(err, ERR_MALFORMED, "metrics: each needs a name of 1 to %d bytes",
                    MAX_ID_BYTES);
    if (!value || json_is_null(value))
        return true;
    struct metric_report *metric = &report->metrics[report->metric_count++];
    metric->name = name;
    metric->value = json_is_true(value);
    if (json_is_boolean(value) || json_in_double(value, &metric->value))
        return true;
    metric->text = allows_text ? json_in_text(value) : NULL;
    if (metric->text && strlen(metric->text) <= MAX_ID_BYTES)
        return true;
    json_in_mismatch(name, allows_text ? "a number or a short string" : "a number", value, err);
    return fail_within(err, "metrics.");
}

static bool read_own_body(json_t *body, struct arena *arena, struct progress_report *report,
                          struct error *err)
{
    json_t *metrics = json_in_get(body, "metrics");
    if (metrics && !json_is_object(metrics))
        return json_in_mismatch("metrics", "an object of numbers", metrics, err);
    if (!read_count(body, "step", &report->step, err) ||
        !read_count(body, "total_steps", &report->total_steps, err) ||
        !make_metrics(report, json_object_size(metrics), arena, err))
        return false;
    const char *name;
    json_t *value;
    json_object_foreach (metrics, name, value)
        if (!add_metric(report, name, value, false, err))
            return false;
    return true;
}

/* lastUpdatedTime is taken and not used: rates and stalls are judged by one clock, ours. */
static bool read_trainer_status(json_t *status, struct arena *arena, struct progress_report *report,
                                struct error *err)
{
    json_t *metrics = json_in_get(status, "metrics");
    if (metrics && !json_is_array(metrics))
        return json_in_mismatch("metrics", "a list of {name, value}", metrics, err);
    if (!read_amount(status, "progressPercentage", 100, "a number from 0 to 100", &report->percent,
                     err) ||
        !read_amount(status, "estimatedRemainingSeconds", 1e15, "a number of seconds",
                     &report->seconds_left, err) ||
        !make_metrics(report, json_array_size(metrics), arena, err))
        return false;
    size_t index;
    json_t *metric;
    json_array_foreach (metrics, index, metric)
        if (!add_metric(report, json_in_text(json_object_get(metric, "name")),
                        json_object_get(metric, "value"), true, err))
            return false;
    return true;
}

bool progress_read(json_t *body, struct arena *arena, struct progress_report *report,
                   struct error *err)
{
    static const char *const keys[] = {"step", "total_steps", "metrics", "trainerStatus", NULL};
    *report = (struct progress_report){
        .step = -1, .total_steps = -1, .slowest_rank = -1, .percent = -1, .seconds_left = -1};
    json_t *status = json_in_get(body, "trainerStatus");
    if (!status)
        return json_in_known_keys(body, keys, err) && read_own_body(body, arena, report, err);
    /* Kubeflow's server ignores unknown keys, but ignoring ours would lose a report in silence. */
    if (json_object_get(body, "step") || json_object_get(body, "total_steps") ||
        json_object_get(body, "metrics"))
        return fail(err, ERR_MALFORMED,
                    "trainerStatus: expected no step, total_steps or metrics beside it");
    if (!json_is_object(status))
        return json_in_mismatch("trainerStatus", "an object", status, err);
    return read_trainer_status(status, arena, report, err) || fail_within(err, "trainerStatus.");
}

static void keep_only(json_t *object, const char *const *keys)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, key, value) {
        const char *const *known = keys;
        while (*known && strcmp(*known, key) != 0)
            known++;
        if (!*known)
            json_object_del(object, key);
    }
}

void progress_drop_ignored(json_t *body)
{
    static const char *const body_keys[] = {"trainerStatus", NULL};
    static const char *const status_keys[] = {"progressPercentage", "estimatedRemainingSeconds",
                                              "metrics", NULL};
    static const char *const metric_keys[] = {"name", "value", NULL};
    json_t *status = json_in_get(body, "trainerStatus");
    if (!status)
        return;
    keep_only(body, body_keys);
    keep_only(status, status_keys);
    size_t index;
    json_t *metric;
    json_array_foreach (json_object_get(status, "metrics"), index, metric)
        keep_only(metric, metric_keys);
}
