/* A run's attempts. */
#include "base/clock.h"
#include "run_request.h"
#include "runs/history.h"
#include "runs/lifecycle_body.h"

static struct part *requested_attempt(const struct http_request *request, struct error *err)
{
    const char *const *segments = request->target.segments;
    /* A mirrored attempt can be read before its run has come. */
    const struct run *run = store_find(context_of(request)->store, segments[RUN_ID_SEGMENT]);
    if (!run || request->team)
        run = requested_run(request, err);
    return run ? attempt_get(run, segments[ATTEMPT_ID_SEGMENT], err) : NULL;
}

static uint64_t attempt_version(struct http_request *request)
{
    struct error ignored;
    const struct part *attempt =
        runs_are_late(request) ? NULL : requested_attempt(request, &ignored);
    return attempt ? attempt->revision + 1 : 0;
}

static bool get_attempt(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    struct part *attempt = requested_attempt(request, err);
    return attempt && reply_with_record(request, attempt, NULL, err);
}

static bool post_attempt(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? http_json_body(request, err) : NULL;
    struct attempt_plan plan;
    if (!body || !read_attempt_body(body, &request->arena, &plan, err))
        return false;
    if (!plan.id || !*plan.id)
        plan.id = make_id(request);
    bool succeeded = attempt_create(store, run, &plan, clock_wall(), err);
    return finish_write(request, run->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, 201, run->id, plan.id);
}

static bool put_attempt(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    AttemptRecord *record = read_record(request, ATTEMPT_TYPE, err);
    if (!record || !agree_with_path(request, RUN_ID_SEGMENT, "run_id", &record->run_id, err) ||
        !agree_with_path(request, ATTEMPT_ID_SEGMENT, "attempt_id", &record->attempt_id, err))
        return false;
    bool existed = requested_attempt(request, err);
    bool succeeded = history_put_record(store, record, clock_wall(), NULL, err);
    return finish_write(request, record->run_id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, existed ? 200 : 201, record->run_id, record->attempt_id);
}

static bool post_attempt_status(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    struct run *run = requested_run(request, err);
    const struct part *attempt = run ? requested_attempt(request, err) : NULL;
    json_auto_t *body = attempt ? http_json_body(request, err) : NULL;
    struct status_change change;
    if (!body || !read_attempt_status_body(body, &request->arena, &change, err))
        return false;
    bool succeeded = attempt_change_status(store, run, attempt, &change, clock_wall(), err);
    return finish_write(request, run->id, succeeded, quota_for(PART_ATTEMPT, change.status), err) &&
           acknowledge(request, 200, run->id, request->target.segments[ATTEMPT_ID_SEGMENT]);
}

static const struct route routes[] = {
    GUARDED(once_stored, "POST", RUN "/attempts", "", post_attempt),
    READ(ATTEMPT, PRIVATE, "format schema wait", get_attempt, attempt_version),
    GUARDED(once_stored, "PUT", ATTEMPT, "", put_attempt),
    GUARDED(once_stored, "POST", ATTEMPT "/status", "", post_attempt_status),
};

const struct route_table attempt_routes = {routes, COUNT_OF(routes)};
