/* POST /v1/push, by which a job keeps its run on a collector up to date. */
#include "base/clock.h"
#include "base/json_out.h"
#include "collector/merge.h"
#include "durable.h"
#include "notify/notifier.h"
#include "runs/storage/lease_timer.h"

static bool post_push(struct http_request *request, struct error *err)
{
    struct route_context *context = context_of(request);
    struct push_result result;
    AUTO_ARENA struct arena arena = {0};
    uint64_t revision = context->store->revision;
    bool succeeded = merge_push(context->store, buf_text(&request->body), request->body.size,
                                request->team, clock_wall(), &arena, &result, err);
    /* A job that we have no room or no disk for is still alive. */
    struct run *run = result.run_id ? store_find(context->store, result.run_id) : NULL;
    if (run)
        lease_timer_renew(context->leases, run);
    if (!succeeded)
        return false;
    struct run *changed = result.changed_id ? store_find(context->store, result.changed_id) : NULL;
    if (changed)
        notifier_review_run(context->notifier, changed, revision);
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_uint(&out, "sequence", result.sequence);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool if_not_too_fast(struct http_request *request, struct error *err)
{
    struct route_context *context = context_of(request);
    bool succeeded =
        (request->was_held || rate_limit_take(&context->push_rates, http_peer_address(request),
                                              request->body.size, clock_steady(), err)) &&
        once_stored(request, err);
    context->pushes_without_room += !succeeded && err->kind == ERR_NO_ROOM;
    return succeeded;
}

static const struct route routes[] = {
    {"POST", "/v1/push", ACCESS_PUSH, "", post_push, .guard = if_not_too_fast},
};

const struct route_table push_routes = {routes, COUNT_OF(routes)};
