#include "runs/lifecycle.h"

#include "base/limits.h"
#include "runs/history.h"

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool fail_as_ended(const char *field, const struct part *record, struct error *err)
{
    return fail(err, ERR_CONFLICT, "%s: the %s has ended as %s, which is final", field,
                record->kind == PART_RUN ? "run" : "attempt",
                status_name(record->kind, record->status));
}

bool run_check_live(const struct run *run, struct error *err)
{
    const struct part *record = run_part(run, PART_RUN);
    return !part_has_ended(record) || fail_as_ended("status", record, err);
}

bool run_create(struct store *store, RunRecord *record, uint64_t now, bool *created,
                struct error *err)
{
    const struct run *run = store_find(store, record->id);
    const struct part *existing = run ? run_part(run, PART_RUN) : NULL;
    *created = !existing;
    if (existing)
        return !part_has_ended(existing) || fail_as_ended("id", existing, err);

    record->status = RUN_STATUS(INITIALIZING);
    if (!record->start_time_ns)
        record->start_time_ns = now;
    SET_IF(record, end_time_ns, false, 0);
    return history_put_record(store, record, now, NULL, err);
}

static bool end_live_attempts(struct store *store, struct run *run, int run_status,
                              const char *detail, uint64_t now, struct error *err)
{
    struct status_change ending = {
        .status = run_status == RUN_STATUS(FINISHED)  ? ATTEMPT_STATUS(FINISHED)
                  : run_status == RUN_STATUS(ERRORED) ? ATTEMPT_STATUS(ERRORED)
                                                      : ATTEMPT_STATUS(ABORTED),
        .detail = detail,
    };
    const struct part_list *attempts = &run->parts[PART_ATTEMPT];
    for (size_t i = 0; i < attempts->count; i++)
        if (!part_has_ended(attempts->items[i]) &&
            !attempt_change_status(store, run, attempts->items[i], &ending, now, err))
            return false;
    return true;
}

bool run_change_status(struct store *store, struct run *run, const struct status_change *change,
                       uint64_t now, struct error *err)
{
    const struct part *current = run_part(run, PART_RUN);
    bool is_repeat = change->status == current->status;
    if (part_has_ended(current))
        return is_repeat || fail_as_ended("status", current, err);
    if (change->status == STATUS_PASSING || (is_repeat && !change->gives_detail))
        return true;
    if (change->status == RUN_STATUS(INITIALIZING) && !is_repeat)
        return fail(err, ERR_CONFLICT, "status: a run cannot return to INITIALIZING");

    AUTO_ARENA struct arena arena = {0};
    RunRecord *record = part_unpack(current, &arena);
    record->status = (unsigned)change->status;
    SET_TEXT(record, status_detail, change->detail);
    if (status_is_final(PART_RUN, change->status)) {
        SET(record, end_time_ns, later(now, record->start_time_ns));
        if (!end_live_attempts(store, run, change->status, change->detail, now, err))
            return false;
    }
    return history_put_record(store, record, now, NULL, err);
}

bool run_abandon(struct store *store, struct run *run, const char *why, uint64_t now,
                 struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    Diagnosis *last =
        run_latest_diagnosis(run) ? part_unpack(run_latest_diagnosis(run), &arena) : NULL;
    if (last && !last->is_final && !last->cause) {
        last->state = ROLLCALL__V1__DIAGNOSIS__STATE__STOPPED;
        last->summary = (char *)why;
        last->is_final = true;
    }
    struct status_change change = {.status = RUN_STATUS(ABORTED), .detail = why};
    return (!last || store_put(store, last, err)) &&
           run_change_status(store, run, &change, now, err);
}

bool attempt_create(struct store *store, struct run *run, const struct attempt_plan *plan,
                    uint64_t now, struct error *err)
{
    if (!run_check_live(run, err))
        return false;
    const struct part *existing = run_find_part(run, PART_ATTEMPT, plan->id);
    if (existing && part_has_ended(existing))
        return fail_as_ended("attempt_id", existing, err);
    /* Every worker gets a copy, so a small request could otherwise cost minutes to measure. */
    size_t resources_size = protobuf_c_message_get_packed_size(&plan->resources_per_worker->base);
    if (resources_size * plan->worker_count > MAX_BODY_BYTES)
        return fail(err, ERR_TOO_LARGE,
                    "resources_per_worker: a copy for each worker would take over %d MiB",
                    MAX_BODY_BYTES / MIB);

    AUTO_ARENA struct arena arena = {0};
    AttemptRecord *attempt = message_new(ATTEMPT_TYPE, &arena);
    attempt->run_id = run->id;
    attempt->attempt_id = (char *)plan->id;
    attempt->status = ATTEMPT_STATUS(PENDING);
    SET_TEXT(attempt, status_detail, plan->detail);
    attempt->start_time_ns = now;
    attempt->n_resources = plan->worker_count;
    attempt->resources = arena_array(&arena, plan->worker_count, sizeof *attempt->resources);
    for (size_t i = 0; i < plan->worker_count; i++)
        attempt->resources[i] = plan->resources_per_worker;
    return history_put_record(store, attempt, now, NULL, err);
}

struct part *attempt_get(const struct run *run, const char *id, struct error *err)
{
    struct part *attempt = run_find_part(run, PART_ATTEMPT, id);
    if (!attempt)
        error_set(err, ERR_NOT_FOUND, "run \"%s\" has no attempt \"%.*s\"", run->id, MAX_ID_BYTES,
                  id);
    return attempt;
}

/* The versions join those that the run has; both lists are sorted by name. */
static bool put_framework_versions(struct store *store, const struct run *run,
                                   const RunRecord *given, struct arena *arena, struct error *err)
{
    RunRecord *record = part_unpack(run_part(run, PART_RUN), arena);
    VersionEntry **old = record->framework_versions, **fresh = given->framework_versions;
    size_t old_count = record->n_framework_versions, fresh_count = given->n_framework_versions;
    VersionEntry **merged = arena_array(arena, old_count + fresh_count, sizeof *merged);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < old_count || j < fresh_count;) {
        int order = i == old_count ? 1 : j == fresh_count ? -1 : strcmp(old[i]->key, fresh[j]->key);
        merged[count++] = order < 0 ? old[i] : fresh[j];
        i += order <= 0;
        j += order >= 0;
    }
    record->framework_versions = merged;
    record->n_framework_versions = count;
    return store_put(store, record, err);
}

bool attempt_change_status(struct store *store, struct run *run, const struct part *attempt,
                           const struct status_change *change, uint64_t now, struct error *err)
{
    bool is_repeat = change->status == attempt->status;
    if (part_has_ended(attempt))
        return is_repeat || fail_as_ended("status", attempt, err);

    AUTO_ARENA struct arena arena = {0};
    AttemptRecord *record = part_unpack(attempt, &arena);
    record->status = (unsigned)change->status;
    if (!is_repeat || change->gives_detail)
        SET_TEXT(record, status_detail, change->detail);
    if (change->workers) {
        record->workers = change->workers;
        record->n_workers = change->worker_count;
    }

    bool ends = status_is_final(PART_ATTEMPT, change->status);
    if (ends)
        SET(record, end_time_ns, later(now, record->start_time_ns));
    for (size_t i = 0; i < record->n_workers; i++) {
        Worker *worker = record->workers[i];
        if (ends || (change->workers && !HAS(worker, status)))
            SET(worker, status, ends ? WORKER_STATUS(DEAD) : WORKER_STATUS(ALIVE));
    }
    return history_put_record(store, record, now, NULL, err) &&
           (!change->framework_versions ||
            put_framework_versions(store, run, change->framework_versions, &arena, err));
}
