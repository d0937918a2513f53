/* A verdict that the chief's own run lacks: a member's, or one that the chief's disk refused. */
#include <inttypes.h>

#include "diagnosis/verdict.h"
#include "merging.h"
#include "runs/history.h"
#include "runs/lifecycle.h"
#include "runs/timings.h"

static bool end_attempt(struct merging *merging, const Diagnosis *verdict, bool has_failed)
{
    const struct part *attempt =
        run_find_part(merged_run(merging), PART_ATTEMPT, verdict->attempt_id);
    if (!attempt)
        return true;
    AttemptRecord *record = part_unpack(attempt, merging->arena);
    record->status = has_failed ? ATTEMPT_STATUS(ERRORED) : ATTEMPT_STATUS(ABORTED);
    SET_TEXT(record, status_detail, verdict->summary);
    return history_put_record(merging->store, record, merging->now, NULL, merging->err);
}

/* The run may have been ended already, by silence or by a lesser verdict. */
static bool end_run(struct merging *merging, const Diagnosis *verdict)
{
    struct run *run = merged_run(merging);
    bool has_failed = verdict->state == DIAGNOSIS_STATE(FAILED);
    struct status_change change = {.status = has_failed ? RUN_STATUS(ERRORED) : RUN_STATUS(ABORTED),
                                   .detail = verdict->summary};
    if (!part_has_ended(run_part(run, PART_RUN)))
        return run_change_status(merging->store, run, &change, merging->now, merging->err) &&
               end_attempt(merging, verdict, has_failed);
    RunRecord *record = part_unpack(run_part(run, PART_RUN), merging->arena);
    record->status = (unsigned)change.status;
    SET_TEXT(record, status_detail, change.detail);
    return end_attempt(merging, verdict, has_failed) &&
           history_put_record(merging->store, record, merging->now, NULL, merging->err);
}

/* The chief may have gone before it pushed anything. */
static bool ensure_run(struct merging *merging)
{
    RunRecord *record = message_new(RUN_TYPE, merging->arena);
    record->id = merging->push->run_id;
    record->name = merging->snapshot->runs[0]->name;
    bool created;
    return merged_run(merging) ||
           run_create(merging->store, record, merging->now, &created, merging->err);
}

bool verdict_merge(struct merging *merging)
{
    const Snapshot *snapshot = merging->snapshot;
    Diagnosis *verdict = snapshot->n_diagnoses == 1 ? snapshot->diagnoses[0] : NULL;
    if (!verdict || !diagnosis_authority(verdict))
        return fail(merging->err, ERR_MALFORMED,
                    "diagnoses: expected one that has failed or stopped, in a verdict");
    if (!ensure_run(merging))
        return false;
    verdict->run_id = merging->push->run_id;
    verdict->attempt_id =
        sources_attempt_id(merging, arena_printf(merging->arena, "attempt-%" PRIu64,
                                                 verdict->attempt ? verdict->attempt : 1));
    if (verdict->attempt && merging->source)
        verdict->attempt += merging->source->attempt_offset;

    const struct run *run = merged_run(merging);
    const struct part *known = run_find_part(run, PART_DIAGNOSIS, verdict->attempt_id);
    bool is_late = known && known != run_latest_diagnosis(run);
    if (is_late || diagnosis_authority(verdict) <=
                       diagnosis_authority(known ? part_unpack(known, merging->arena) : NULL))
        return true;
    if (verdict->state == DIAGNOSIS_STATE(FAILED))
        merging->failure = verdict;
    SET(merging->origin->collected, presumed_ended_ns,
        snapshot->taken_at_ns < merging->now ? snapshot->taken_at_ns : merging->now);
    merging->origin->collected->outcome = OUTCOME(OUTCOME_UNSPECIFIED);
    run_continue_timing(run, verdict, merging->arena);
    return store_put(merging->store, verdict, merging->err) && end_run(merging, verdict);
}
