/* POST, PUT and DELETE under /v1/runs. */
#include "base/clock.h"
#include "base/encoding.h"
#include "base/random.h"
#include "internal.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/lifecycle_body.h"
#include "runs/progress.h"
#include "runs/render.h"

enum { MADE_ID_DIGITS = 32 };

static char *make_id(struct http_request *request)
{
    char *id = arena_alloc(&request->arena, MADE_ID_DIGITS + 1);
    random_hex(id, MADE_ID_DIGITS + 1);
    return id;
}

static void *read_record(struct http_request *request, const MessageType *type, struct error *err)
{
    json_auto_t *body = body_object(request, err);
    struct decoder decoder = {.arena = &request->arena};
    return body ? codec_from_json(&decoder, type, STYLE_RECORD, body, err) : NULL;
}

/* An id that the body leaves out is the path's. */
static bool agree_with_path(const struct http_request *request, size_t segment, const char *field,
                            char **id, struct error *err)
{
    const char *in_path = request->target.segments[segment];
    if (**id && strcmp(*id, in_path) != 0)
        return fail(err, ERR_MALFORMED, "%s: the body says \"%.100s\" and the path \"%.100s\"",
                    field, *id, in_path);
    *id = (char *)in_path;
    return true;
}

static bool read_lease(const struct http_request *request, uint64_t *lease, struct error *err)
{
    *lease = 0;
    return http_query_duration(request, "lease", lease, err) &&
           (*lease || !http_query(request, "lease") ||
            fail(err, ERR_MALFORMED, "lease: expected a duration above 0"));
}

static enum store_quota quota_for(enum part_kind kind, int status)
{
    return status_is_final(kind, status) ? QUOTA_RESERVE : QUOTA_ORDINARY;
}

static void add_location(struct http_request *request, const char *run_id, const char *attempt_id)
{
    AUTO_BUF struct buf path = {0};
    buf_puts(&path, "/v1/runs/");
    percent_encode(&path, run_id, "");
    if (attempt_id) {
        buf_puts(&path, "/attempts/");
        percent_encode(&path, attempt_id, "");
    }
    http_add_header(request, "Location", buf_text(&path));
}

/* Answers an accepted write with the run, or with its attempt if one is named. */
static bool acknowledge(struct http_request *request, unsigned status, const char *run_id,
                        const char *attempt_id)
{
    const struct run *run = store_find(&service_of(request)->store, run_id);
    struct buf out = {0};
    if (attempt_id)
        render_part(&out, run_find_part(run, PART_ATTEMPT, attempt_id), STYLE_RECORD);
    else
        render_run(&out, run);
    http_reply(request, status, TYPE_JSON, &out);
    if (status == 201)
        add_location(request, run_id, attempt_id);
    return true;
}

/* A write that we had no room or no disk for renews the lease too: its driver is alive. */
static bool commit(struct http_request *request, const char *run_id, bool succeeded,
                   enum store_quota quota, struct error *err)
{
    struct service *service = service_of(request);
    bool stands =
        succeeded ? store_commit(&service->store, quota, err) : store_rollback(&service->store);
    struct run *run = store_find(&service->store, run_id);
    if (run && (stands || err->kind == ERR_NO_ROOM || err->kind == ERR_UNAVAILABLE))
        service_renew_lease(service, run);
    return stands;
}

bool post_run(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    uint64_t lease;
    RunRecord *record =
        read_lease(request, &lease, err) ? read_record(request, RUN_TYPE, err) : NULL;
    if (!record)
        return false;
    if (!*record->id)
        record->id = make_id(request);
    bool created;
    bool succeeded = run_create(store, record, clock_wall(), &created, err) &&
                     (!created || !lease || lease_set(store, record->id, lease, err));
    return commit(request, record->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, created ? 201 : 200, record->id, NULL);
}

bool put_run(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    uint64_t lease;
    RunRecord *record =
        read_lease(request, &lease, err) ? read_record(request, RUN_TYPE, err) : NULL;
    if (!record || !agree_with_path(request, RUN_ID_SEGMENT, "id", &record->id, err))
        return false;
    bool existed = requested_run(request, err);
    bool succeeded = history_put_record(store, record, clock_wall(), NULL, err) &&
                     (!lease || lease_set(store, record->id, lease, err));
    return commit(request, record->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, existed ? 200 : 201, record->id, NULL);
}

bool delete_run(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    const char *id = request->target.segments[RUN_ID_SEGMENT];
    struct run *run = store_find(store, id);
    if (!run)
        return requested_run(request, err);
    store_remove(store, run);
    return commit(request, id, true, QUOTA_RESERVE, err) &&
           http_reply(request, 204, NULL, &(struct buf){0});
}

bool post_run_status(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? body_object(request, err) : NULL;
    struct status_change change;
    if (!body || !read_run_status_body(body, &request->arena, &change, err))
        return false;
    bool succeeded = run_change_status(store, run, &change, clock_wall(), err);
    return commit(request, run->id, succeeded, quota_for(PART_RUN, change.status), err) &&
           acknowledge(request, 200, run->id, NULL);
}

bool post_progress(struct http_request *request, struct error *err)
{
    if (is_jobs_own_run(request))
        return post_task_progress(request, err);
    struct store *store = &service_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? body_object(request, err) : NULL;
    struct progress_report report;
    if (!body || !progress_read(body, &request->arena, &report, err))
        return false;
    bool succeeded = progress_apply(store, run, &report, clock_wall(), err);
    if (!commit(request, run->id, succeeded, QUOTA_ORDINARY, err))
        return false;
    /* Only the summary: this may be called on every step, and attempts can run to megabytes. */
    struct buf out = {0};
    render_summary(&out, run, false);
    return http_reply(request, 200, TYPE_JSON, &out);
}

bool post_attempt(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? body_object(request, err) : NULL;
    struct attempt_plan plan;
    if (!body || !read_attempt_body(body, &request->arena, &plan, err))
        return false;
    if (!plan.id || !*plan.id)
        plan.id = make_id(request);
    bool succeeded = attempt_create(store, run, &plan, clock_wall(), err);
    return commit(request, run->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, 201, run->id, plan.id);
}

bool put_attempt(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    AttemptRecord *record = read_record(request, ATTEMPT_TYPE, err);
    if (!record || !agree_with_path(request, RUN_ID_SEGMENT, "run_id", &record->run_id, err) ||
        !agree_with_path(request, ATTEMPT_ID_SEGMENT, "attempt_id", &record->attempt_id, err))
        return false;
    bool existed = requested_attempt(request, err);
    bool succeeded = history_put_record(store, record, clock_wall(), NULL, err);
    return commit(request, record->run_id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, existed ? 200 : 201, record->run_id, record->attempt_id);
}

bool post_attempt_status(struct http_request *request, struct error *err)
{
    struct store *store = &service_of(request)->store;
    struct run *run = requested_run(request, err);
    const struct part *attempt = run ? requested_attempt(request, err) : NULL;
    json_auto_t *body = attempt ? body_object(request, err) : NULL;
    struct status_change change;
    if (!body || !read_attempt_status_body(body, &request->arena, &change, err))
        return false;
    bool succeeded = attempt_change_status(store, run, attempt, &change, clock_wall(), err);
    return commit(request, run->id, succeeded, quota_for(PART_ATTEMPT, change.status), err) &&
           acknowledge(request, 200, run->id, request->target.segments[ATTEMPT_ID_SEGMENT]);
}
