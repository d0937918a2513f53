/* Ends runs whose driver is gone: when a lease runs out, or with the Ray that they came from. */
#pragma once

#include "runs/store.h"

/* These two leave their changes open for store_commit(). */
bool lease_set(struct store *store, const char *run_id, uint64_t lease, struct error *err);
bool lease_set_followed(struct store *store, const char *run_id, struct error *err);

/* The lease starts again at the next leases_expire(). */
void lease_reset(struct run *run);

/* Starts the run's lease afresh. Returns when it will run out, or 0 if it has none or has ended. */
uint64_t lease_renew(const struct store *store, struct run *run, uint64_t steady_now);

/*
 * Aborts, and commits, the runs whose lease has run out. A lease that was loaded or imported starts
 * now, since its driver could not write before. Returns when to call again, or 0 for never.
 */
uint64_t leases_expire(struct store *store, uint64_t steady_now, uint64_t now);

/* Aborts every live run that came from a followed log, and leaves the changes open. */
bool abort_followed_runs(struct store *store, uint64_t now, struct error *err);
