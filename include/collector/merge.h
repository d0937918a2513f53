/*
 * A collector's half of a push. Pushes come late, twice, and from several chiefs of one job, and
 * none of that turns a run back. They are hostile input, and touch only the run that they name.
 */
#pragma once

#include "base/clock.h"
#include "runs/store.h"

/* The longest that a live run may go between pushes. */
#define LONGEST_INTERVAL HOUR

struct push_result {
    const char *run_id;     /* of a run whose job has been heard from, so its lease starts again */
    const char *changed_id; /* of a run that the push may have changed */
    uint64_t sequence; /* the last that we have of the source; 0 if a later source has the run */
};

/*
 * Commits it, or changes nothing. ERR_CONFLICT asks the source to send the whole run. With a
 * `team`, the run must be that namespace's.
 */
bool merge_push(struct store *store, const void *bytes, size_t size, const char *team, uint64_t now,
                struct arena *arena, struct push_result *result, struct error *err);
