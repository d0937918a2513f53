/*
 * The helper process of `rollcall run`: it attaches to the sidecar, or serves one, tells the runner
 * when the command may start, and reports how it ended.
 */
#pragma once

#include "io/process/child.h"
#include "run/runner.h"
#include "shared.h"

/* How long a rank that has failed waits for the diagnosis to be final. */
#define LONGEST_VERDICT (4 * SECOND)

/* Returns the helper's exit status, which is not 0 only if it could not start. */
int helper_main(const struct runner_config *config, struct shared_channel channel,
                struct inheritance *inheritance);
