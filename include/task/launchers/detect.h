/* From an environment to a task, by way of the launcher that left it. */
#pragma once

#include "task/task.h"

/* NULL, with ERR_ENVIRONMENT naming the variable or flag, if facts are malformed or conflict. */
struct task *task_detect(const struct task_inputs *inputs, struct error *err);

/* Fails with ERR_MALFORMED, naming the flag, if an override is wrong whatever the environment. */
bool task_check_overrides(const struct task_overrides *overrides, struct error *err);
