/* The run that the chief keeps in step with its roster. Changes stay open for store_commit(). */
#pragma once

#include "roster/chief.h"
#include "runs/progress.h"

/* The job's name, or a stand-in for a job without one. */
const char *job_run_id(const char *job);

/*
 * Makes the run say what the roster says, whatever it said before. `recorded_attempt` is the
 * roster's attempt when this last succeeded. `is_last` if the chief is about to stop.
 */
bool job_run_update(struct store *store, struct chief *chief, uint64_t recorded_attempt,
                    bool is_last, uint64_t now, struct error *err);

/* Applies `report`. Its metrics keep its step, and the run takes the slowest member's. */
bool job_run_report_progress(struct store *store, const struct roster *roster,
                             struct progress_report report, uint64_t now, struct error *err);
