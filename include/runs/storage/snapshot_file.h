/* A snapshot as a file, which every pod of a job may have been told to write to one place. */
#pragma once

#include "runs/store.h"

/*
 * A member gives the id of its job's run as `chiefs_run`. It then leaves a file that holds that run
 * as it is, since that one is the chief's. Anyone else gives NULL.
 */
bool snapshot_file_write(const char *path, const struct store *store, const char *chiefs_run,
                         struct error *err);
