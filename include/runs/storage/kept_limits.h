/* A state directory remembers its limits, so that only a flag can lower them. */
#pragma once

#include "runs/storage/state_dir.h"

/* Settles the store's limits, which are the flags' if given and else the defaults. Call it on each
 * recovery of the directory. */
void kept_limits_settle(struct state_dir *dir, struct store *store, bool has_max_runs,
                        bool has_max_state);
