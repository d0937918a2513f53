/*
 * The points of one metric, thinned so that they never number more than MAX_SERIES_POINTS. Its
 * peaks, its troughs and its gaps, where the value was not finite, survive the thinning.
 */
#pragma once

#include "base/error.h"
#include "codec/messages.h"

bool series_check(const MetricSeries *series, struct error *err);

/* Whether `value`, which came after the last point and before `next`, is a new extreme, a spike, or
 * one end of a gap. */
bool series_would_miss(const MetricSeries *series, double value, double next);

/*
 * Adds the points of `more`, thinning the older ones if need be. The lists are then in `arena`.
 * The result depends on the two series alone, so the state directory need store only `more`.
 */
void series_append(MetricSeries *series, const MetricSeries *more, struct arena *arena);

/* The last `count` points, without the names. They are still the series' own. */
MetricSeries series_tail(const MetricSeries *series, size_t count);
