#include "runs/progress.h"

#include "base/clock.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "runs/history.h"
#include "runs/lifecycle.h"
#include "runs/series.h"

/* The rate spans between one and two of these, or two reports if they are further apart. */
#define RATE_WINDOW (30 * SECOND)

static ProgressMark *new_mark(uint64_t step, uint64_t now, struct arena *arena)
{
    ProgressMark *mark = message_new(OUR_TYPE(progress__mark), arena);
    mark->step = step;
    mark->time_ns = now;
    return mark;
}

static void record_step(Progress *progress, uint64_t step, uint64_t now, struct arena *arena)
{
    /* A step that goes back is a restart from a checkpoint, and the old pace says nothing. */
    if (!progress->older_mark || !progress->newer_mark || step < progress->step ||
        now < progress->newer_mark->time_ns) {
        progress->older_mark = progress->newer_mark = new_mark(step, now, arena);
    } else if (now - progress->newer_mark->time_ns >= RATE_WINDOW) {
        progress->older_mark = progress->newer_mark;
        progress->newer_mark = new_mark(step, now, arena);
    }
    const ProgressMark *from = progress->older_mark;
    bool has_rate = now > from->time_ns && step >= from->step;
    SET_IF(progress, steps_per_second, has_rate,
           has_rate ? (double)(step - from->step) * 1e9 / (double)(now - from->time_ns) : 0);
    SET(progress, step, step);
}

static void derive_outlook(Progress *progress)
{
    bool has_share = HAS(progress, step) && progress->total_steps;
    double total = (double)progress->total_steps;
    double done = progress->step < progress->total_steps ? (double)progress->step : total;
    SET_IF(progress, percent, has_share, has_share ? 100 * done / total : 0);
    bool is_moving = progress->steps_per_second > 0;
    SET_IF(progress, seconds_left, has_share && (is_moving || done == total),
           is_moving ? (total - done) / progress->steps_per_second : 0);
}

/* Sample n is on the stride if that divides it. The stride doubles as the samples do. */
static bool is_on_stride(uint64_t sample)
{
    uint64_t stride = 1;
    while (sample / stride >= MAX_SERIES_POINTS)
        stride *= 2;
    return sample % stride == 0;
}

/* A metric holds its latest sample, which is in the series too only if it is on the stride. */
static bool has_pending_sample(const Metric *metric)
{
    return metric->samples && !is_on_stride(metric->samples - 1);
}

static void add_sample(MetricSeries *points, const Metric *metric)
{
    points->time_ns[points->n_time_ns++] = metric->time_ns;
    points->step[points->n_step++] = metric->step;
    points->value[points->n_value++] = metric->value;
}

static MetricSeries *unpack_series(const struct run *run, char *name, struct arena *arena)
{
    const struct part *part = run_find_part(run, PART_SERIES, name);
    MetricSeries *series =
        part ? part_unpack(part, arena) : message_new(OUR_TYPE(metric_series), arena);
    series->run_id = (char *)run->id;
    series->name = name;
    return series;
}

static bool is_pending_sample_notable(const struct run *run, const Metric *metric, double next)
{
    AUTO_ARENA struct arena arena = {0};
    return has_pending_sample(metric) &&
           series_would_miss(unpack_series(run, metric->name, &arena), metric->value, next);
}

static bool extend_series(struct store *store, const struct run *run, char *name,
                          const MetricSeries *more, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    MetricSeries *series = unpack_series(run, name, &arena);
    series_append(series, more, &arena);
    return store_put_appended(store, series, more->n_value, err);
}

static Metric *find_or_add_metric(Progress *progress, const char *name, struct arena *arena)
{
    for (size_t i = 0; i < progress->n_metrics; i++)
        if (strcmp(progress->metrics[i]->name, name) == 0)
            return progress->metrics[i];
    Metric *metric = message_new(OUR_TYPE(progress__metric), arena);
    metric->name = (char *)name;
    return progress->metrics[progress->n_metrics++] = metric;
}

static bool record_metrics(struct store *store, const struct run *run, Progress *progress,
                           const ProgressReport *report, struct arena *arena, struct error *err)
{
    Metric **metrics = arena_array(arena, progress->n_metrics + report->n_metrics, sizeof *metrics);
    for (size_t i = 0; i < progress->n_metrics; i++)
        metrics[i] = progress->metrics[i];
    progress->metrics = metrics;

    /* One notable sample keeps all of its report's. Series that grow in step share their pages in
     * the state directory, where each would otherwise rewrite a page for a single point. */
    bool keeps_pending = false;
    for (size_t i = 0; i < report->n_metrics && !keeps_pending; i++) {
        const MetricReport *reported = report->metrics[i];
        const Metric *metric = find_or_add_metric(progress, reported->name, arena);
        keeps_pending =
            !HAS(reported, text) && is_pending_sample_notable(run, metric, reported->value);
    }

    for (size_t i = 0; i < report->n_metrics; i++) {
        const MetricReport *reported = report->metrics[i];
        Metric *metric = find_or_add_metric(progress, reported->name, arena);
        SET_TEXT(metric, text, TEXT_OR_NULL(reported, text));
        if (HAS(reported, text))
            continue;
        MetricSeries more = {
            .time_ns = (uint64_t[2]){0}, .step = (int64_t[2]){0}, .value = (double[2]){0}};
        if (keeps_pending && has_pending_sample(metric))
            add_sample(&more, metric);
        metric->samples++;
        metric->value = reported->value;
        metric->step =
            report->step < 0 && HAS(progress, step) ? (int64_t)progress->step : report->step;
        metric->time_ns = progress->updated_ns;
        if (!has_pending_sample(metric))
            add_sample(&more, metric);
        if (more.n_value && !extend_series(store, run, metric->name, &more, err))
            return false;
    }
    return true;
}

bool progress_apply(struct store *store, const struct run *run, const ProgressReport *report,
                    struct job_pace pace, uint64_t now, struct error *err)
{
    if (!run_check_live(run, err))
        return false;
    int64_t step = pace.lowest_step >= 0 ? pace.lowest_step : report->step;
    bool gives_steps = step >= 0 || report->total_steps >= 0;
    if (!gives_steps && report->percent < 0 && report->seconds_left < 0 && !report->n_metrics)
        return true;

    AUTO_ARENA struct arena arena = {0};
    const struct part *part = run_part(run, PART_PROGRESS);
    Progress *progress = part ? part_unpack(part, &arena) : message_new(OUR_TYPE(progress), &arena);
    progress->run_id = (char *)run->id;
    /* The next step may be a checkpoint's, far ahead. */
    if (history_has_pause(run, progress->updated_ns, now))
        progress->older_mark = NULL;
    progress->updated_ns = now;
    if (step >= 0) {
        record_step(progress, (uint64_t)step, now, &arena);
        SET_IF(progress, slowest_rank, pace.slowest_rank >= 0, (uint64_t)pace.slowest_rank);
    }
    if (report->total_steps >= 0)
        SET(progress, total_steps, (uint64_t)report->total_steps);
    if (gives_steps)
        derive_outlook(progress);
    if (report->percent >= 0)
        SET(progress, percent, report->percent);
    if (report->seconds_left >= 0)
        SET(progress, seconds_left, report->seconds_left);
    return record_metrics(store, run, progress, report, &arena, err) &&
           store_put(store, progress, err);
}

/* An estimate's further digits are noise. */
static double to_millionths(double estimate)
{
    return estimate > 1 && estimate < 1e9 ? (double)(uint64_t)(estimate * 1e6 + 0.5) / 1e6
                                          : estimate;
}

void progress_to_json(struct buf *out, const Progress *progress)
{
    json_out_open(out, '{');
    json_put_int_if(out, "step", HAS(progress, step), (int64_t)progress->step);
    json_put_int_if(out, "total_steps", HAS(progress, total_steps), (int64_t)progress->total_steps);
    json_put_double_if(out, "percent", HAS(progress, percent), progress->percent);
    json_put_double_if(out, "steps_per_second", HAS(progress, steps_per_second),
                       to_millionths(progress->steps_per_second));
    json_put_double_if(out, "seconds_left", HAS(progress, seconds_left),
                       to_millionths(progress->seconds_left));
    json_put_int_if(out, "slowest_rank", HAS(progress, slowest_rank),
                    (int64_t)progress->slowest_rank);
    json_put_uint(out, "updated_ns", progress->updated_ns);
    json_put_open(out, "metrics", '{');
    for (size_t i = 0; i < progress->n_metrics; i++) {
        const Metric *metric = progress->metrics[i];
        if (HAS(metric, text))
            json_put_text(out, metric->name, metric->text);
        else
            json_put_double_if(out, metric->name, true, metric->value);
    }
    buf_puts(out, "}}");
}

static void series_to_json(struct buf *out, const MetricSeries *series, const Metric *latest)
{
    size_t kept = series->n_value, count = kept + has_pending_sample(latest);
    json_put_open(out, series->name, '{');
    json_put_open(out, "time_ns", '[');
    for (size_t i = 0; i < count; i++)
        json_out_uint(out, i < kept ? series->time_ns[i] : latest->time_ns);
    buf_puts(out, "],\"step\":[");
    for (size_t i = 0; i < count; i++) {
        int64_t step = i < kept ? series->step[i] : latest->step;
        if (step < 0)
            json_out_null(out);
        else
            json_out_int(out, step);
    }
    buf_puts(out, "],\"value\":[");
    for (size_t i = 0; i < count; i++)
        json_out_double(out, i < kept ? series->value[i] : latest->value);
    buf_puts(out, "]}");
}

void progress_series_to_json(struct buf *out, const struct run *run)
{
    AUTO_ARENA struct arena arena = {0};
    const struct part *part = run_part(run, PART_PROGRESS);
    const Progress *progress = part ? part_unpack(part, &arena) : NULL;
    json_out_open(out, '{');
    for (size_t i = 0; progress && i < progress->n_metrics; i++) {
        const Metric *latest = progress->metrics[i];
        const struct part *series = run_find_part(run, PART_SERIES, latest->name);
        if (series)
            series_to_json(out, part_unpack(series, &arena), latest);
    }
    buf_putc(out, '}');
}
