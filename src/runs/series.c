#include "runs/series.h"

#include "base/limits.h"

bool series_check(const MetricSeries *series, struct error *err)
{
    return (series->n_value <= MAX_SERIES_POINTS && series->n_step == series->n_value &&
            series->n_time_ns == series->n_value) ||
           fail(err, ERR_MALFORMED,
                "value: expected %d points at most, and a step and a time_ns for each",
                MAX_SERIES_POINTS);
}

static void add_point(MetricSeries *to, const MetricSeries *from, size_t index)
{
    to->time_ns[to->n_time_ns++] = from->time_ns[index];
    to->step[to->n_step++] = from->step[index];
    to->value[to->n_value++] = from->value[index];
}

void series_append(MetricSeries *series, const MetricSeries *more, struct arena *arena)
{
    const MetricSeries old = *series;
    size_t most = old.n_value + more->n_value;
    series->time_ns = arena_array(arena, most, sizeof *series->time_ns);
    series->step = arena_array(arena, most, sizeof *series->step);
    series->value = arena_array(arena, most, sizeof *series->value);
    series->n_time_ns = series->n_step = series->n_value = 0;
    for (size_t i = 0; i<old.n_value; i += most> MAX_SERIES_POINTS ? 2 : 1)
        add_point(series, &old, i);
    for (size_t i = 0; i < more->n_value; i++)
        add_point(series, more, i);
}

MetricSeries series_tail(const MetricSeries *series, size_t count)
{
    MetricSeries tail = ROLLCALL__V1__METRIC_SERIES__INIT;
    size_t first = series->n_value - count;
    tail.time_ns = series->time_ns + first;
    tail.step = series->step + first;
    tail.value = series->value + first;
    tail.n_time_ns = tail.n_step = tail.n_value = count;
    return tail;
}
