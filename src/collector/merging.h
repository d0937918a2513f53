/* What the files that merge one push share. */
#pragma once

#include "diagnosis/messages.h"
#include "runs/store.h"

struct merging {
    struct store *store;
    Snapshot *snapshot;
    const Push *push;
    const char *team; /* the only namespace that it may be of, or NULL */
    uint64_t now;
    struct arena *arena;
    struct error *err;

    Origin *origin;           /* as it will be stored */
    Source *source;           /* the run's latest, or NULL */
    const Diagnosis *failure; /* the last failed one that this push has stored */
};

/* NULL until the push has stored a part of it. */
static inline struct run *merged_run(const struct merging *merging)
{
    return store_find(merging->store, merging->push->run_id);
}

/* sources.c */

Source *sources_find(const Collected *collected, uint64_t id);

/* When the push's source began, on our clock. Its age does not depend on what its own clock says.
 */
uint64_t sources_time_of_beginning(const struct merging *merging);

/* Makes the push's source the run's latest. */
void sources_add(struct merging *merging);

/* The id that a source's attempt has on the collector. */
char *sources_attempt_id(struct merging *merging, const char *id);

bool sources_is_earlier_attempt(const struct merging *merging, const char *id);

/* verdict.c */

/* Ends the run with the push's diagnosis, if that says more than ours. */
bool verdict_merge(struct merging *merging);

/* leftovers.c */

/* Keeps a run live whose chief has finished before some members. */
void leftovers_note(struct merging *merging, RunRecord *record);

/* One of them has ended. The run finishes with the last. */
bool leftovers_take_farewell(struct merging *merging);

/* outcome.c */

/* Brings the origin's outcome and latest failure up to date with the run. */
void outcome_note(struct merging *merging);

/* quota.c */

struct quota_claim {
    struct run *run;
    bool is_new, has_just_ended;
    bool is_of_team;     /* it came with a namespace's own token */
    size_t bytes_before; /* the store's */
};

/* Makes room for the open changes at the cost of the largest namespace, or fails. */
bool quota_settle(struct store *store, const struct quota_claim *claim, struct error *err);
