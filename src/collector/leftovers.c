/* A chief may finish and exit while other members work on. The job is finished when they are. */
#include "base/limits.h"
#include "base/text.h"
#include "merging.h"
#include "runs/history.h"
#include "runs/lifecycle.h"

void leftovers_note(struct merging *merging, RunRecord *record)
{
    const Push *push = merging->push;
    Collected *collected = merging->origin->collected;
    bool has_some = record->status == RUN_STATUS(FINISHED) && push->n_members_left &&
                    push->n_members_left <= MAX_HOSTS;
    collected->members_left = push->members_left;
    collected->n_members_left = has_some ? push->n_members_left : 0;
    if (!has_some)
        return;
    Snapshot *snapshot = merging->snapshot;
    AttemptRecord *attempt =
        snapshot->n_attempts ? snapshot->attempts[snapshot->n_attempts - 1] : NULL;
    if (attempt && attempt->status == ATTEMPT_STATUS(FINISHED)) {
        attempt->status = ATTEMPT_STATUS(RUNNING);
        SET_IF(attempt, end_time_ns, false, 0);
    }
    while (snapshot->n_history &&
           text_equal(snapshot->history[snapshot->n_history - 1]->status, "FINISHED"))
        snapshot->n_history--;
    record->status = RUN_STATUS(RUNNING);
    SET_IF(record, end_time_ns, false, 0);
}

bool leftovers_take_farewell(struct merging *merging)
{
    Collected *collected = merging->origin->collected;
    size_t before = collected->n_members_left;
    for (size_t i = 0; i < collected->n_members_left; i++)
        if (collected->members_left[i] == merging->push->farewell_of)
            collected->members_left[i] = collected->members_left[--collected->n_members_left];
    RunRecord *record = part_unpack(run_part(merged_run(merging), PART_RUN), merging->arena);
    bool has_verdict =
        collected->outcome == OUTCOME(FAILED) || collected->outcome == OUTCOME(STOPPED);
    if (!before || collected->n_members_left || has_verdict)
        return true;
    if (run_is_live(merged_run(merging)))
        return run_change_status(merging->store, merged_run(merging),
                                 &(struct status_change){.status = RUN_STATUS(FINISHED)},
                                 merging->now, merging->err);
    record->status = RUN_STATUS(FINISHED);
    SET_TEXT(record, status_detail, NULL);
    SET(record, end_time_ns, merging->now);
    SET_IF(collected, presumed_ended_ns, false, 0);
    return history_put_record(merging->store, record, merging->now, NULL, merging->err);
}
