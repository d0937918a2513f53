#include "collector/merge.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "merging.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/lifecycle.h"
#include "runs/origin.h"
#include "runs/snapshot.h"
#include "runs/timings.h"

/* A time further ahead than this would pin a run to the top of the list, and past --max-age. */
#define LARGEST_CLOCK_ERROR (10 * MINUTE)

enum { MISSED_PUSHES = 3 };

static uint64_t believable(const struct merging *merging, uint64_t time_ns)
{
    return time_ns > merging->now + LARGEST_CLOCK_ERROR ? merging->now : time_ns;
}

/* What an earlier chief saw for itself is worth more than what a later one has been told. */
static bool is_settled_earlier(const struct merging *merging, enum part_kind kind, const char *id)
{
    const struct run *run = merged_run(merging);
    const struct part *known = run ? run_find_part(run, kind, id) : NULL;
    if (!known || !sources_is_earlier_attempt(merging, id))
        return false;
    if (kind == PART_ATTEMPT)
        return part_has_ended(known) && known->status != ATTEMPT_STATUS(ABORTED);
    const Diagnosis *diagnosis = part_unpack(known, merging->arena);
    return diagnosis->is_final && diagnosis->cause && !diagnosis->reporter;
}

static bool merge_attempts(struct merging *merging)
{
    for (size_t i = 0; i < merging->snapshot->n_attempts; i++) {
        AttemptRecord *attempt = merging->snapshot->attempts[i];
        attempt->run_id = merging->push->run_id;
        attempt->attempt_id = sources_attempt_id(merging, attempt->attempt_id);
        if (!is_settled_earlier(merging, PART_ATTEMPT, attempt->attempt_id) &&
            !store_put(merging->store, attempt, merging->err))
            return fail_within(merging->err, "attempts[%zu]: ", i);
    }
    return true;
}

static bool merge_diagnoses(struct merging *merging)
{
    for (size_t i = 0; i < merging->snapshot->n_diagnoses; i++) {
        Diagnosis *diagnosis = merging->snapshot->diagnoses[i];
        diagnosis->run_id = merging->push->run_id;
        diagnosis->attempt_id = sources_attempt_id(merging, diagnosis->attempt_id);
        if (diagnosis->attempt)
            diagnosis->attempt += merging->source->attempt_offset;
        if (is_settled_earlier(merging, PART_DIAGNOSIS, diagnosis->attempt_id))
            continue;
        run_continue_timing(merged_run(merging), diagnosis, merging->arena);
        if (!store_put(merging->store, diagnosis, merging->err))
            return fail_within(merging->err, "diagnoses[%zu]: ", i);
        if (diagnosis->state == DIAGNOSIS_STATE(FAILED))
            merging->failure = diagnosis;
    }
    return true;
}

/* No chief is left to end an attempt that an earlier chief began and this one has not taken up. */
static bool end_orphaned_attempts(struct merging *merging)
{
    struct run *run = merged_run(merging);
    const struct part_list *attempts = &run->parts[PART_ATTEMPT];
    struct status_change change = {.status = ATTEMPT_STATUS(ABORTED),
                                   .detail = "Its chief went away, and another took its place."};
    for (size_t i = 0; i < attempts->count; i++) {
        const struct part *attempt = attempts->items[i];
        if (!part_has_ended(attempt) && sources_is_earlier_attempt(merging, attempt->key) &&
            (!run_is_live(run) || i + 1 < attempts->count) &&
            !attempt_change_status(merging->store, run, attempt, &change, merging->now,
                                   merging->err))
            return false;
    }
    return true;
}

static bool merge_record(struct merging *merging)
{
    if (!merging->snapshot->n_runs)
        return true;
    RunRecord *record = merging->snapshot->runs[0];
    if (!record->status)
        return fail(merging->err, ERR_MALFORMED, "runs[0]: status: missing");
    const struct run *run = merged_run(merging);
    const struct part *known = run ? run_part(run, PART_RUN) : NULL;
    record->id = merging->push->run_id;
    record->start_time_ns = believable(merging, record->start_time_ns);
    if (known && known->time_ns < record->start_time_ns)
        record->start_time_ns = known->time_ns;
    record->end_time_ns = believable(merging, record->end_time_ns);
    leftovers_note(merging, record);
    return store_put(merging->store, record, merging->err) ||
           fail_within(merging->err, "runs[0]: ");
}

static bool merge_history(struct merging *merging)
{
    for (size_t i = 0; i < merging->snapshot->n_history; i++) {
        HistoryEntry *entry = merging->snapshot->history[i];
        entry->run_id = merging->push->run_id;
        if (HAS(entry, attempt_id))
            entry->attempt_id = sources_attempt_id(merging, entry->attempt_id);
        if (!history_merge(merging->store, entry, merging->err))
            return fail_within(merging->err, "history[%zu]: ", i);
    }
    return true;
}

static bool merge_progress(struct merging *merging)
{
    const Snapshot *snapshot = merging->snapshot;
    for (size_t i = 0; i < snapshot->n_progress; i++) {
        snapshot->progress[i]->run_id = merging->push->run_id;
        if (!store_put(merging->store, snapshot->progress[i], merging->err))
            return fail_within(merging->err, "progress[%zu]: ", i);
    }
    for (size_t i = 0; i < snapshot->n_series; i++) {
        snapshot->series[i]->run_id = merging->push->run_id;
        if (!store_put(merging->store, snapshot->series[i], merging->err))
            return fail_within(merging->err, "series[%zu]: ", i);
    }
    return true;
}

static bool merge_parts(struct merging *merging)
{
    const Push *push = merging->push;
    if (!merging->source || !sources_find(merging->origin->collected, push->source))
        sources_add(merging);
    merging->source->sequence = push->sequence;
    if (!merge_record(merging) || !merge_attempts(merging) || !end_orphaned_attempts(merging) ||
        !merge_diagnoses(merging) || !merge_history(merging) || !merge_progress(merging))
        return false;
    /* Members push only as they end. */
    bool is_kept_up =
        push->interval_ns < LONGEST_INTERVAL && !merging->origin->collected->n_members_left;
    uint64_t interval = is_kept_up ? push->interval_ns : LONGEST_INTERVAL;
    if (!lease_set(merging->store, push->run_id, MISSED_PUSHES * interval, merging->err))
        return false;

    Collected *collected = merging->origin->collected;
    bool was_presumed_ended = HAS(collected, presumed_ended_ns);
    SET_IF(collected, presumed_ended_ns, false, 0);
    return !was_presumed_ended ||
           history_add_remark(merging->store, merged_run(merging),
                              "The job has pushed again, so the run is taken up.", merging->now,
                              merging->err);
}

static size_t count_parts(const Snapshot *snapshot)
{
    return snapshot->n_runs + snapshot->n_attempts + snapshot->n_history + snapshot->n_progress +
           snapshot->n_series + snapshot->n_diagnoses;
}

/* Each part costs a search of its list, so a push may hold no more than a run can. */
static bool check_shape(const Snapshot *snapshot, struct error *err)
{
    const Push *push = snapshot->push;
    if (snapshot->n_runs > 1 || snapshot->n_origins > 1 || snapshot->n_progress > 1)
        return fail(err, ERR_MALFORMED, "runs: a push holds one run at most");
    if (snapshot->n_attempts > MAX_ATTEMPTS || snapshot->n_diagnoses > MAX_ATTEMPTS + 1 ||
        snapshot->n_history > MAX_HISTORY_ENTRIES || snapshot->n_series > MAX_METRICS)
        return fail(err, ERR_TOO_LARGE, "the push holds more parts than a run may have");
    if (!text_is_plain(push->run_id))
        return fail(err, ERR_MALFORMED, "push: run_id: expected text on one line");
    if (push->farewell_of)
        return true;
    if ((!push->base_sequence || push->is_verdict) && !snapshot->n_runs)
        return fail(err, ERR_MALFORMED, "runs: expected the run, in a push that is whole");
    return push->is_verdict || (push->source && push->sequence && push->interval_ns) ||
           fail(err, ERR_MALFORMED, "push: expected a source, a sequence and an interval_ns");
}

static bool load_origin(struct merging *merging)
{
    const struct run *run = merged_run(merging);
    const Push *push = merging->push;
    if (run && (!run_is_pushed(run) || !run_part(run, PART_RUN)))
        return fail(merging->err, ERR_FORBIDDEN,
                    "push: run_id: the collector has a run of that id that was not pushed");
    Origin *origin = merging->origin = run ? part_unpack(run_part(run, PART_ORIGIN), merging->arena)
                                           : message_new(OUR_TYPE(origin), merging->arena);
    if (!run)
        origin->collected = message_new(OUR_TYPE(collected), merging->arena);
    origin->run_id = push->run_id;
    const Collected *collected = origin->collected;
    merging->source = collected->n_sources ? collected->sources[collected->n_sources - 1] : NULL;

    const Origin *claimed = merging->snapshot->n_origins ? merging->snapshot->origins[0] : NULL;
    const char *namespace = claimed ? TEXT_OR_NULL(claimed, namespace_name) : NULL;
    if (merging->team && namespace && !text_equal(namespace, merging->team))
        return fail(merging->err, ERR_FORBIDDEN,
                    "this token is for the namespace %s, and the job is in %.100s", merging->team,
                    namespace);
    namespace = merging->team ? merging->team : namespace;
    if (run &&
        (merging->team || (!sources_find(collected, push->source) && !push->base_sequence)) &&
        !text_equal(namespace, TEXT_OR_NULL(origin, namespace_name)))
        return fail(merging->err, ERR_FORBIDDEN,
                    "push: run_id: another namespace has a run of that id; set another --job-uid");
    if (merging->team)
        SET_TEXT(origin, namespace_name, namespace);
    if (claimed && !(run && (push->is_verdict || push->farewell_of))) {
        SET_TEXT(origin, namespace_name, namespace);
        origin->labels = claimed->labels;
        origin->n_labels = claimed->n_labels;
    }
    return true;
}

static bool is_of_earlier_source(const struct merging *merging)
{
    const Push *push = merging->push;
    return merging->source && merging->source->id != push->source &&
           (push->is_verdict || push->farewell_of ||
            sources_find(merging->origin->collected, push->source) ||
            sources_time_of_beginning(merging) < merging->source->began_ns);
}

static bool check_base(const struct merging *merging, const Source *own)
{
    const Collected *collected = merging->origin->collected;
    uint64_t base = merging->push->base_sequence;
    bool is_retry = !own && sources_time_of_beginning(merging) > collected->outcome_ns;
    if (HAS(collected, presumed_ended_ns) &&
        (base || (!is_retry && merging->snapshot->taken_at_ns < collected->presumed_ended_ns)))
        return fail(merging->err, ERR_CONFLICT, "the run has been ended since; push all of it");
    return base <= (own ? own->sequence : 0) ||
           fail(merging->err, ERR_CONFLICT,
                "push: base_sequence: the collector lacks that push; push all of the run");
}

static bool store_push(struct merging *merging)
{
    struct store *store = merging->store;
    const struct run *before = merged_run(merging);
    bool was_live = !before || run_is_live(before);
    struct quota_claim claim = {
        .is_new = !before, .is_of_team = merging->team, .bytes_before = store->charged_bytes};
    if (!(merging->push->farewell_of  ? leftovers_take_farewell(merging)
          : merging->push->is_verdict ? verdict_merge(merging)
                                      : merge_parts(merging)))
        return false;
    outcome_note(merging);
    claim.run = merged_run(merging);
    claim.has_just_ended = was_live && !run_is_live(claim.run);
    return (store_put(store, merging->origin, merging->err) ||
            fail_within(merging->err, "origins[0]: ")) &&
           quota_settle(store, &claim, merging->err) &&
           store_commit(store, QUOTA_SETTLED, merging->err);
}

/* Several `run`s in one batch script have the same uid. */
static void set_apart(const struct store *store, Push *push, struct arena *arena)
{
    const struct run *run = store_find(store, push->run_id);
    char *own_id = arena_printf(arena, "%.200s-%014" PRIx64, push->run_id, push->source);
    const Origin *origin =
        run && run_is_pushed(run) ? part_unpack(run_part(run, PART_ORIGIN), arena) : NULL;
    if (store_find(store, own_id) ||
        (origin && origin->collected->n_sources && !sources_find(origin->collected, push->source)))
        push->run_id = own_id;
}

static Snapshot *decode(const uint8_t *bytes, size_t size, struct arena *arena, struct error *err)
{
    struct decoder decoder = {.arena = arena};
    Snapshot *snapshot = snapshot_check((const char *)bytes, size, err)
                             ? codec_from_bytes(&decoder, OUR_TYPE(snapshot), bytes, size, err)
                             : NULL;
    if (!snapshot || snapshot->push)
        return snapshot;
    error_set(err, ERR_MALFORMED, "push: missing; POST /v1/snapshot takes a plain snapshot");
    return NULL;
}

bool merge_push(struct store *store, const void *bytes, size_t size, const char *team, uint64_t now,
                struct arena *arena, struct push_result *result, struct error *err)
{
    *result = (struct push_result){0};
    Snapshot *snapshot = decode(bytes, size, arena, err);
    if (!snapshot)
        return false;
    const Push *push = snapshot->push;
    if (!*push->run_id && !count_parts(snapshot))
        return true;
    if (push->stands_alone && *push->run_id)
        set_apart(store, snapshot->push, arena);
    if (push->farewell_of && !store_find(store, push->run_id))
        return true;
    struct merging merging = {.store = store,
                              .snapshot = snapshot,
                              .push = push,
                              .team = team,
                              .now = now,
                              .arena = arena,
                              .err = err};
    if (!check_shape(snapshot, err) || !load_origin(&merging))
        return false;
    if (is_of_earlier_source(&merging))
        return true;
    result->changed_id = push->run_id;
    if (push->is_verdict || push->farewell_of)
        return store_push(&merging) || store_rollback(store);

    const Source *own = sources_find(merging.origin->collected, push->source);
    result->sequence = own ? own->sequence : 0;
    if (push->sequence <= result->sequence)
        return true;
    if (!check_base(&merging, own))
        return false;
    result->run_id = push->run_id;
    if (!count_parts(snapshot))
        return true;
    result->sequence = push->sequence;
    return store_push(&merging) || store_rollback(store);
}
