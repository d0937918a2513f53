/*
 * A member's copy of the job's run, so that any member can be asked about it. It rides on
 * check-ins: the member says which kinds of part it wants and the revision that it has of each, and
 * the chief replies with the parts that have changed since. The copy has a store of its own, which
 * is never written to disk, counted in metrics or changed by a request.
 */
#pragma once

#include "roster/protocol.h"
#include "runs/store.h"

/* The record alone; with its attempts, history and progress; and with everything else too. */
enum run_detail {
    RUN_RECORD = PART_RUN + 1,
    RUN_SUMMARY = PART_PROGRESS + 1,
    RUN_WHOLE = PART_KINDS,
};

struct run_replica {
    struct store store;
    uint64_t chief_instance;
    uint64_t revisions[RUN_WHOLE]; /* the chief's */
};

void run_replica_init(struct run_replica *replica, const struct store *limits_of,
                      uint64_t first_revision);
void run_replica_free(struct run_replica *replica);

void run_replica_ask(struct run_replica *replica, CheckIn *check_in, enum run_detail detail);

/* `detail` is what the check-in asked for. */
void run_replica_take(struct run_replica *replica, const CheckInReply *reply,
                      enum run_detail detail);

/* The chief's end. `run` may be NULL. */

/* Whether the member follows the run closely, and lacks its record or an attempt. */
bool run_replica_has_update(const struct run *run, const CheckIn *check_in);

/* What the member wants and lacks, or NULL if that is nothing. */
Rollcall__V1__Snapshot *run_replica_changes(const struct store *store, const struct run *run,
                                            const CheckIn *check_in, bool is_of_this_chief,
                                            struct arena *arena);
