/* The variables that start a framework's processes on this task. */
#pragma once

#include "base/buf.h"
#include "task/task.h"

/*
 * Name to string, in order, for "torchrun", "torch", "jax" or "tensorflow". ERR_NOT_FOUND names an
 * unknown target, or the first fact that is needed and not known.
 */
json_t *launch_env(const struct task *task, const char *target, struct error *err);

/* `targets` has commas or spaces between its names. ERR_MALFORMED names one that is unknown. */
bool launch_env_check_targets(const char *targets, struct error *err);

/* ERR_NOT_FOUND names a missing fact, unless one of the targets has all that it needs. */
bool launch_env_check_known(const struct task *task, const char *targets, struct error *err);

/* Each variable of those targets whose fact is known. */
json_t *launch_env_known(const struct task *task, const char *targets);

/* `format` is "sh", "dotenv" or "json"; ERR_MALFORMED names any other. */
bool launch_env_render(json_t *variables, const char *format, struct buf *out, struct error *err);
