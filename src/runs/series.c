#include "runs/series.h"

#include <math.h>

#include "base/limits.h"

enum {
    /* A spike is a value well outside the range of this many of the latest points. */
    RECENT_POINTS = 4,
    MOST_THINNED_POINTS = MAX_SERIES_POINTS * 3 / 4,
    POSITION_BITS = 64,
};

bool series_check(const MetricSeries *series, struct error *err)
{
    return (series->n_value <= MAX_SERIES_POINTS && series->n_step == series->n_value &&
            series->n_time_ns == series->n_value) ||
           fail(err, ERR_MALFORMED,
                "value: expected %d points at most, and a step and a time_ns for each",
                MAX_SERIES_POINTS);
}

struct range {
    double lowest, highest;
};

/* Of the finite values among the last `count`. With none, every value is both above and below it.
 */
static struct range range_of_last(const MetricSeries *series, size_t count)
{
    struct range range = {INFINITY, -INFINITY};
    for (size_t i = series->n_value > count ? series->n_value - count : 0; i < series->n_value;
         i++) {
        double value = series->value[i];
        if (isfinite(value) && value < range.lowest)
            range.lowest = value;
        if (isfinite(value) && value > range.highest)
            range.highest = value;
    }
    return range;
}

bool series_would_miss(const MetricSeries *series, double value, double next)
{
    size_t count = series->n_value;
    if (!count || !isfinite(value) != !isfinite(series->value[count - 1]))
        return true;
    if (!isfinite(value))
        return false;
    struct range all = range_of_last(series, count), recent = range_of_last(series, RECENT_POINTS);
    double margin = recent.highest / 2 - recent.lowest / 2;
    bool is_high = value > all.highest || value > recent.highest + margin;
    bool is_low = value < all.lowest || value < recent.lowest - margin;
    /* On a slope, the next value goes further and stands for this one. */
    return isfinite(next) ? (is_high && next <= value) || (is_low && next >= value)
                          : is_high || is_low;
}

static void add_point(MetricSeries *to, const MetricSeries *from, size_t index)
{
    to->time_ns[to->n_time_ns++] = from->time_ns[index];
    to->step[to->n_step++] = from->step[index];
    to->value[to->n_value++] = from->value[index];
}

static bool steps_rise(const MetricSeries *series)
{
    for (size_t i = 0; i < series->n_step; i++)
        if (series->step[i] < (i ? series->step[i - 1] : 0))
            return false;
    return series->n_step && series->step[0] < series->step[series->n_step - 1];
}

/* Adds the lowest and the highest of the points from `first` up to `end`, and one of any gap. */
static void add_bucket(MetricSeries *to, const MetricSeries *from, size_t first, size_t end)
{
    const double *value = from->value;
    size_t lowest = end, highest = end, gap = end;
    for (size_t i = first; i < end; i++) {
        if (!isfinite(value[i])) {
            gap = gap == end ? i : gap;
            continue;
        }
        lowest = lowest == end || value[i] < value[lowest] ? i : lowest;
        highest = highest == end || value[i] >= value[highest] ? i : highest;
    }
    for (size_t i = first; i < end; i++)
        if (i == 0 || i == lowest || i == highest || i == gap)
            add_point(to, from, i);
}

/*
 * Cuts the axis of a plot, the step or else the time, into the narrowest buckets that leave few
 * enough points. Their width is a power of two, so each thinning merges whole buckets of the last.
 */
static void add_thinned(MetricSeries *to, const MetricSeries *from)
{
    const uint64_t *position = steps_rise(from) ? (const uint64_t *)from->step : from->time_ns;
    for (int shift = 0; shift < POSITION_BITS; shift++) {
        for (size_t first = 0, end = 0; first < from->n_value; first = end) {
            while (end < from->n_value && position[end] >> shift == position[first] >> shift)
                end++;
            add_bucket(to, from, first, end);
        }
        if (to->n_value <= MOST_THINNED_POINTS)
            return;
        to->n_time_ns = to->n_step = to->n_value = 0;
    }
    add_bucket(to, from, 0, from->n_value);
}

static void add_all(MetricSeries *to, const MetricSeries *from)
{
    for (size_t i = 0; i < from->n_value; i++)
        add_point(to, from, i);
}

void series_append(MetricSeries *series, const MetricSeries *more, struct arena *arena)
{
    const MetricSeries old = *series;
    size_t most = old.n_value + more->n_value;
    series->time_ns = arena_array(arena, most, sizeof *series->time_ns);
    series->step = arena_array(arena, most, sizeof *series->step);
    series->value = arena_array(arena, most, sizeof *series->value);
    series->n_time_ns = series->n_step = series->n_value = 0;
    if (most > MAX_SERIES_POINTS)
        add_thinned(series, &old);
    else
        add_all(series, &old);
    add_all(series, more);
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
