/* /v1/runs, and each run with its status and history. */
#include "base/clock.h"
#include "run_filters.h"
#include "run_request.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/lifecycle_body.h"
#include "runs/render.h"

enum { DEFAULT_PAGE = 100 };

static uint64_t run_version(struct http_request *request)
{
    enum format format = FORMAT_JSON;
    struct error ignored;
    if (!requested_format(request, &format, &ignored))
        return 0;
    unsigned additions =
        format == FORMAT_JSON ? 1 << PART_ATTEMPT | 1 << PART_PROGRESS | 1 << PART_ORIGIN : 0;
    return version_of_parts(request, 1 << PART_RUN | additions);
}

static uint64_t list_version(struct http_request *request)
{
    return version_in_window(request, store_version(request));
}

static uint64_t history_version(struct http_request *request)
{
    return version_of_parts(request, 1 << PART_HISTORY);
}

static bool get_runs(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    struct page_request page = {.limit = DEFAULT_PAGE};
    AUTO_BUF struct buf out = {0};
    const struct store *store = whole_store(request, err);
    return store && run_filters_read(request, &page, err) &&
           render_run_list(&out, store, &page, err) && http_reply(request, 200, TYPE_JSON, &out);
}

static bool get_run(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    const struct run *run = requested_run(request, err);
    return run && reply_with_record(request, run_part(run, PART_RUN), run, err);
}

static bool get_history(struct http_request *request, struct error *err)
{
    return reply_about_run(request, render_history, err);
}

static bool read_lease(const struct http_request *request, uint64_t *lease, struct error *err)
{
    *lease = 0;
    return http_query_duration(request, "lease", lease, err) &&
           (*lease || !http_query(request, "lease") ||
            fail(err, ERR_MALFORMED, "lease: expected a duration above 0"));
}

static bool post_run(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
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
    return finish_write(request, record->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, created ? 201 : 200, record->id, NULL);
}

static bool put_run(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    uint64_t lease;
    RunRecord *record =
        read_lease(request, &lease, err) ? read_record(request, RUN_TYPE, err) : NULL;
    if (!record || !agree_with_path(request, RUN_ID_SEGMENT, "id", &record->id, err))
        return false;
    bool existed = requested_run(request, err);
    bool succeeded = history_put_record(store, record, clock_wall(), NULL, err) &&
                     (!lease || lease_set(store, record->id, lease, err));
    return finish_write(request, record->id, succeeded, QUOTA_ORDINARY, err) &&
           acknowledge(request, existed ? 200 : 201, record->id, NULL);
}

static bool delete_run(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    const char *id = request->target.segments[RUN_ID_SEGMENT];
    struct run *run = store_find(store, id);
    if (!run)
        return requested_run(request, err);
    store_remove(store, run);
    return finish_write(request, id, true, QUOTA_RESERVE, err) &&
           http_reply(request, 204, NULL, &(struct buf){0});
}

static bool post_run_status(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? http_json_body(request, err) : NULL;
    struct status_change change;
    if (!body || !read_run_status_body(body, &request->arena, &change, err))
        return false;
    bool succeeded = run_change_status(store, run, &change, clock_wall(), err);
    return finish_write(request, run->id, succeeded, quota_for(PART_RUN, change.status), err) &&
           acknowledge(request, 200, run->id, NULL);
}

static const struct route routes[] = {
    READ("/v1/runs", PUBLIC,
         "status name namespace label node kind state since search order limit after wait",
         get_runs, list_version),
    GUARDED(once_stored, "POST", "/v1/runs", "lease", post_run),
    READ(RUN, PRIVATE, "format schema wait", get_run, run_version),
    GUARDED(once_stored, "PUT", RUN, "lease", put_run),
    GUARDED(once_stored, "DELETE", RUN, "", delete_run),
    GUARDED(once_stored, "POST", RUN "/status", "", post_run_status),
    READ(RUN "/history", PRIVATE, "wait", get_history, history_version),
};

const struct route_table run_routes = {routes, COUNT_OF(routes)};
