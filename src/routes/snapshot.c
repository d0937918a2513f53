/* All state at once: /v1/snapshot, and Ray's dashboard route. */
#include "base/clock.h"
#include "base/json_out.h"
#include "base/text.h"
#include "run_request.h"
#include "runs/import.h"
#include "runs/render.h"
#include "storage/lease_timer.h"

static bool get_snapshot(struct http_request *request, struct error *err)
{
    if (job_run_is_late(request))
        return hold_for_job_run(request, err);
    const struct store *store = whole_store(request, err);
    enum format format = FORMAT_PROTO;
    if (!store || !requested_format(request, &format, err))
        return false;
    struct buf out = {0};
    if (format == FORMAT_PROTO) {
        render_snapshot_proto(&out, store, clock_wall());
        return http_reply(request, 200, TYPE_PROTOBUF, &out);
    }
    if (format == FORMAT_JSON) {
        render_snapshot_json(&out, store, clock_wall());
        return http_reply(request, 200, TYPE_JSON, &out);
    }
    render_export_log(&out, store);
    return http_reply(request, 200, "application/x-ndjson", &out);
}

static bool post_snapshot(struct http_request *request, struct error *err)
{
    struct route_context *context = context_of(request);
    struct store *store = context->store;
    uint64_t evictions = store->evictions;
    struct import import = {.store = store, .now = clock_wall()};
    if (!import_any(&import, request->body.data, request->body.size, err))
        return store_rollback(store);
    if (!store_commit(store, QUOTA_IMPORT, err))
        return false;
    context->skipped_fields += import.skipped_fields;
    lease_timer_review(context->leases);

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_uint(&out, "revision", store->revision);
    json_put_uint(&out, "runs", import.runs);
    json_put_uint(&out, "attempts", import.attempts);
    json_put_uint(&out, "skipped_fields", import.skipped_fields);
    json_put_uint(&out, "evicted_runs", store->evictions - evictions);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

static uint64_t snapshot_version(struct http_request *request)
{
    bool has_only_records = text_equal(http_query(request, "format"), "export");
    return has_only_records ? records_version(request) : store_version(request);
}

static bool get_ray_runs(struct http_request *request, struct error *err)
{
    if (job_run_is_late(request))
        return hold_for_job_run(request, err);
    const struct store *store = whole_store(request, err);
    if (!store)
        return false;
    struct buf out = {0};
    render_dashboard(&out, store);
    return http_reply(request, 200, TYPE_JSON, &out);
}

static const struct route routes[] = {
    READ("/v1/snapshot", PRIVATE, "format wait", get_snapshot, snapshot_version),
    {"POST", "/v1/snapshot", ACCESS_PRIVATE, "", post_snapshot, .takes_import = true},
    READ("/api/train/v2/runs/v1", PRIVATE, "wait", get_ray_runs, records_version),
};

const struct route_table snapshot_routes = {routes, COUNT_OF(routes)};
