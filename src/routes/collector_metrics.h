/* A collector's metrics. Pushers choose their labels' values, so each family's rows are bounded. */
#pragma once

#include "exposition.h"
#include "routes/routes.h"

/* Adds nothing on a sidecar that is no collector. */
void fleet_metrics_add(struct exposition *out, const struct route_context *context);
