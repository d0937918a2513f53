#include "base/json_in.h"
#include "base/limits.h"
#include "runs/progress.h"

#define MOST_SECONDS_LEFT 1e15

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

static bool check_metric_count(size_t count, struct error *err)
{
    return count <= MAX_METRICS ||
           fail(err, ERR_TOO_LARGE, "metrics: a run may have %d at most", MAX_METRICS);
}

static bool check_name(const char *name, struct error *err)
{
    return (name && *name && strlen(name) <= MAX_ID_BYTES) ||
           fail(err, ERR_MALFORMED, "metrics: each needs a name of 1 to %d bytes", MAX_ID_BYTES);
}

ProgressReport *progress_report_new(size_t metrics, struct arena *arena)
{
    ProgressReport *report = message_new(OUR_TYPE(progress_report), arena);
    report->step = report->total_steps = -1;
    report->percent = report->seconds_left = -1;
    report->metrics = arena_array(arena, metrics, sizeof *report->metrics);
    return report;
}

MetricReport *progress_add_metric(ProgressReport *report, const char *name, struct arena *arena)
{
    MetricReport *metric = message_new(OUR_TYPE(progress_report__metric), arena);
    metric->name = (char *)name;
    return report->metrics[report->n_metrics++] = metric;
}

static bool read_metric(ProgressReport *report, const char *name, const json_t *value,
                        bool allows_text, struct arena *arena, struct error *err)
{
    if (!check_name(name, err))
        return false;
    if (!value || json_is_null(value))
        return true;
    MetricReport *metric = progress_add_metric(report, name, arena);
    metric->value = json_is_true(value);
    if (json_is_boolean(value) || json_in_double(value, &metric->value))
        return true;
    SET_TEXT(metric, text, allows_text ? json_in_text(value) : NULL);
    if (HAS(metric, text) && strlen(metric->text) <= MAX_ID_BYTES)
        return true;
    json_in_mismatch(name, allows_text ? "a number or a short string" : "a number", value, err);
    return fail_within(err, "metrics.");
}

static bool read_own_body(json_t *body, struct arena *arena, ProgressReport *report,
                          struct error *err)
{
    json_t *metrics = json_in_get(body, "metrics");
    if (metrics && !json_is_object(metrics))
        return json_in_mismatch("metrics", "an object of numbers", metrics, err);
    if (!read_count(body, "step", &report->step, err) ||
        !read_count(body, "total_steps", &report->total_steps, err) ||
        !check_metric_count(json_object_size(metrics), err))
        return false;
    const char *name;
    json_t *value;
    json_object_foreach (metrics, name, value)
        if (!read_metric(report, name, value, false, arena, err))
            return false;
    return true;
}

/* lastUpdatedTime is taken and not used: rates and stalls are judged by one clock, ours. */
static bool read_trainer_status(json_t *status, struct arena *arena, ProgressReport *report,
                                struct error *err)
{
    json_t *metrics = json_in_get(status, "metrics");
    if (metrics && !json_is_array(metrics))
        return json_in_mismatch("metrics", "a list of {name, value}", metrics, err);
    if (!read_amount(status, "progressPercentage", 100, "a number from 0 to 100", &report->percent,
                     err) ||
        !read_amount(status, "estimatedRemainingSeconds", MOST_SECONDS_LEFT, "a number of seconds",
                     &report->seconds_left, err) ||
        !check_metric_count(json_array_size(metrics), err))
        return false;
    size_t index;
    json_t *metric;
    json_array_foreach (metrics, index, metric)
        if (!read_metric(report, json_in_text(json_object_get(metric, "name")),
                         json_object_get(metric, "value"), true, arena, err))
            return false;
    return true;
}

static bool read_body(json_t *body, struct arena *arena, ProgressReport *report, struct error *err)
{
    static const char *const keys[] = {"step", "total_steps", "metrics", "trainerStatus", NULL};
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

ProgressReport *progress_read(json_t *body, struct arena *arena, struct error *err)
{
    ProgressReport *report = progress_report_new(MAX_METRICS, arena);
    return read_body(body, arena, report, err) ? report : NULL;
}

bool progress_check(const ProgressReport *report, struct error *err)
{
    for (size_t i = 0; i < report->n_metrics; i++) {
        const MetricReport *metric = report->metrics[i];
        if (!check_name(metric->name, err))
            return false;
        if (HAS(metric, text) && strlen(metric->text) > MAX_ID_BYTES)
            return fail(err, ERR_MALFORMED, "metrics: a text may have %d bytes", MAX_ID_BYTES);
    }
    if (!(report->percent <= 100 && report->seconds_left <= MOST_SECONDS_LEFT))
        return fail(err, ERR_MALFORMED, "percent or seconds_left is out of range");
    return check_metric_count(report->n_metrics, err);
}

ProgressReport *progress_merge(const ProgressReport *earlier, const ProgressReport *later,
                               uint64_t since, struct arena *arena)
{
    earlier = earlier ? earlier : progress_report_new(0, arena);
    ProgressReport *merged = arena_alloc(arena, sizeof *merged);
    *merged = *later;
    merged->step = later->step >= 0 ? later->step : earlier->step;
    merged->total_steps = later->total_steps >= 0 ? later->total_steps : earlier->total_steps;
    /* A new step outdates an outlook that was given before it. */
    if (later->percent < 0 && later->step < 0)
        merged->percent = earlier->percent;
    if (later->seconds_left < 0 && later->step < 0)
        merged->seconds_left = earlier->seconds_left;
    merged->metrics = arena_array(arena, earlier->n_metrics + later->n_metrics, sizeof(void *));
    for (merged->n_metrics = 0; merged->n_metrics < earlier->n_metrics; merged->n_metrics++)
        merged->metrics[merged->n_metrics] = earlier->metrics[merged->n_metrics];
    for (size_t i = 0; i < later->n_metrics; i++) {
        size_t at = 0;
        while (at < merged->n_metrics &&
               strcmp(merged->metrics[at]->name, later->metrics[i]->name) != 0)
            at++;
        if (since && later->metrics[i]->stamp <= since)
            continue;
        merged->metrics[at] = later->metrics[i];
        merged->n_metrics += at == merged->n_metrics;
    }
    return merged;
}
