/*
 * All state at once: GET /v1/snapshot, and Ray's dashboard route. A large export is made on another
 * thread, one at a time, and goes to every request that was waiting for the same when it began.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "roster/membership/membership.h"
#include "run_request.h"
#include "runs/render.h"
#include "runs/storage/transfer.h"

enum { LARGEST_INLINE_EXPORT = MIB };

struct export_form {
    export_renderer *render;
    const char *type;
};

static const struct export_form snapshot_forms[] = {
    [FORMAT_JSON] = {render_snapshot_json, TYPE_JSON},
    [FORMAT_PROTO] = {render_snapshot_proto, TYPE_PROTOBUF},
    [FORMAT_EXPORT] = {render_export_log, "application/x-ndjson"},
    [FORMAT_EXPORT_2] = {render_schema_2_export_log, "application/x-ndjson"},
};
static const struct export_form dashboard_form = {render_dashboard, TYPE_JSON};

struct export_job {
    struct route_context *context;
    const struct export_form *form;
    uint64_t version;
    size_t reserved_bytes;
    struct shared_body *body;
};

struct export_request {
    const struct export_form *form;
    uint64_t least_version; /* the one at its arrival, so that it sees every write before it */
    struct shared_body *body;
};

static void forget_request(void *wanted)
{
    shared_body_release(((struct export_request *)wanted)->body);
}

static void offer_export(struct http_request *request, void *context)
{
    const struct export_job *job = context;
    struct export_request *wanted = request->state;
    if (request->free_state != forget_request || wanted->body || wanted->form != job->form ||
        wanted->least_version > job->version)
        return;
    wanted->body = shared_body_retain(job->body);
    request->answer_version = job->version;
}

static void on_exported(void *context, struct buf *bytes)
{
    AUTO_FREE struct export_job *job = context;
    struct http_server *server = job->context->server;
    job->context->export = NULL;
    http_unreserve(server, job->reserved_bytes);
    job->body = shared_body_new(server, bytes);
    hold_queue_each(job->context->storage_holds, offer_export, job);
    shared_body_release(job->body);
}

static bool start_export(struct http_request *request, const struct export_form *form, size_t size,
                         struct error *err)
{
    struct route_context *context = context_of(request);
    if (!http_check_hold(request, context->storage_holds, err) ||
        !http_reserve(context->server, size, err))
        return false;
    context->export = xmalloc(sizeof *context->export);
    *context->export =
        (struct export_job){context, form, request->route->version(request), size, NULL};
    transfers_export(context->transfers, membership_replica_store(context->membership),
                     form->render, on_exported, context->export);
    return true;
}

static bool has_its_turn(struct http_request *request)
{
    return ((struct export_request *)request->state)->body || !context_of(request)->export;
}

static bool reply_with_export(struct http_request *request, const struct export_form *form,
                              struct error *err)
{
    struct route_context *context = context_of(request);
    struct export_request *wanted = request->state;
    if (wanted && wanted->body)
        return http_reply_shared(request, 200, form->type, wanted->body);
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    const struct store *store = whole_store(request, err);
    if (!store)
        return false;
    const struct store *replica = membership_replica_store(context->membership);
    size_t size = context->store->charged_bytes + (replica ? replica->charged_bytes : 0);
    if (size <= LARGEST_INLINE_EXPORT) {
        struct buf out = {0};
        form->render(&out, store, clock_wall());
        return http_reply(request, 200, form->type, &out);
    }
    if (!wanted) {
        wanted = request->state = arena_alloc(&request->arena, sizeof *wanted);
        *wanted = (struct export_request){form, request->route->version(request), NULL};
        request->free_state = forget_request;
    }
    return (context->export || start_export(request, form, size, err)) &&
           http_hold(request, context->storage_holds, 0, has_its_turn, err);
}

static bool get_snapshot(struct http_request *request, struct error *err)
{
    enum format format = FORMAT_PROTO;
    return requested_format(request, &format, err) &&
           reply_with_export(request, &snapshot_forms[format], err);
}

static uint64_t snapshot_version(struct http_request *request)
{
    bool has_only_records = text_equal(http_query(request, "format"), "export");
    return has_only_records ? records_version(request) : store_version(request);
}

static bool get_ray_runs(struct http_request *request, struct error *err)
{
    return reply_with_export(request, &dashboard_form, err);
}

static const struct route routes[] = {
    READ("/v1/snapshot", PRIVATE, "format schema wait", get_snapshot, snapshot_version),
    READ("/api/train/v2/runs/v1", PRIVATE, "wait", get_ray_runs, records_version),
};

const struct route_table export_routes = {routes, COUNT_OF(routes)};
