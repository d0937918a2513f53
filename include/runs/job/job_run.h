/*
 * The run that the chief keeps in step with its roster, so that a plain job exports what a Ray job
 * does. It is worked out from the chief's present state, so a write that the disk refused is made
 * good by the next. Changes stay open for store_commit().
 */
#pragma once

#include "roster/chief.h"
#include "runs/progress.h"

/* The job's name, or a stand-in for a job without one. */
const char *job_run_id(const char *job);

/*
 * `recorded_attempt` is the chief's `begun_attempt` when this was last committed. `is_last` if the
 * chief is about to stop. Once it is committed, the caller clears the chief's `gaps`.
 */
bool job_run_update(struct store *store, struct chief *chief, uint64_t recorded_attempt,
                    bool is_last, uint64_t now, struct error *err);

/* Ends the run of a job that this sidecar is not, or no longer, the chief of, if it is live. */
bool job_run_abandon(struct store *store, const char *id, const char *why, uint64_t now,
                     struct error *err);

/* Applies `report`. Its metrics keep its step, and the run takes the slowest member's. */
bool job_run_report_progress(struct store *store, const struct roster *roster,
                             const ProgressReport *report, uint64_t now, struct error *err);
