/* The variables that --env asks for. */
#pragma once

#include "base/buf.h"
#include "run/runner.h"

/* As this process's own flags and environment give them, for when no sidecar does. May be NULL. */
json_t *launch_variables_detect(const struct runner_config *config);

/* Adds NAME=VALUE and a zero byte for each of the variables that is not set already. */
void launch_variables_add(struct buf *list, json_t *variables);
void launch_variables_put(struct buf *list, const char *name, const char *value);
