/* The legal changes to runs and attempts. Each leaves its changes open for store_commit(). */
#pragma once

#include "runs/store.h"

/* Ray's controller has RESCHEDULING, PREEMPTING and SHUTTING_DOWN, and its record does not. */
enum { STATUS_PASSING = 0 };

struct status_change {
    int status;
    bool gives_detail; /* even a NULL one. Otherwise the current status keeps the detail it has */
    const char *detail;

    /* For an attempt; each NULL if not given. */
    Worker **workers;
    size_t worker_count;
    const RunRecord *framework_versions; /* holds the versions to put on the run */
};

/* Sets *created to false, and changes nothing, if a live run has that id. */
bool run_create(struct store *store, RunRecord *record, uint64_t now, bool *created,
                struct error *err);

bool run_change_status(struct store *store, struct run *run, const struct status_change *change,
                       uint64_t now, struct error *err);

/* Aborts a live run whose job is gone, and closes a diagnosis that was left open. */
bool run_abandon(struct store *store, struct run *run, const char *why, uint64_t now,
                 struct error *err);

/* Fails with ERR_CONFLICT if the run has ended. */
bool run_check_live(const struct run *run, struct error *err);

struct attempt_plan {
    const char *id, *detail;
    size_t worker_count;
    Resources *resources_per_worker;
};

bool attempt_create(struct store *store, struct run *run, const struct attempt_plan *plan,
                    uint64_t now, struct error *err);

struct part *attempt_get(const struct run *run, const char *id, struct error *err);

bool attempt_change_status(struct store *store, struct run *run, const struct part *attempt,
                           const struct status_change *change, uint64_t now, struct error *err);
