/* The points of one metric, thinned so that they never number more than MAX_SERIES_POINTS. */
#pragma once

#include "base/error.h"
#include "codec/messages.h"

bool series_check(const MetricSeries *series, struct error *err);

/* Adds the points of `more`. The lists are then in `arena`. */
void series_append(MetricSeries *series, const MetricSeries *more, struct arena *arena);

/* The last `count` points, without the names. They are still the series' own. */
MetricSeries series_tail(const MetricSeries *series, size_t count);
