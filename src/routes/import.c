/* POST /v1/snapshot. A small body is a write like any other, and a large one goes to a thread. */
#include "runs/import.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "durable.h"
#include "runs/storage/lease_timer.h"
#include "runs/storage/transfer.h"

enum { LARGEST_INLINE_IMPORT = 128 * KIB };

static void conclude(struct route_context *context, const struct import *import, struct buf *out)
{
    context->skipped_fields += import->skipped_fields;
    lease_timer_review(context->leases);
    json_out_open(out, '{');
    json_put_uint(out, "revision", import->store->revision);
    json_put_uint(out, "runs", import->runs);
    json_put_uint(out, "attempts", import->attempts);
    json_put_uint(out, "skipped_fields", import->skipped_fields);
    json_put_uint(out, "evicted_runs", import->evicted_runs);
    buf_putc(out, '}');
}

static bool import_inline(struct http_request *request, struct error *err)
{
    struct store *store = context_of(request)->store;
    AUTO_IMPORT struct import import = {.store = store, .now = clock_wall()};
    if (!import_any(&import, request->body.data, request->body.size, err) ||
        !store_evict_to_fit(store, QUOTA_IMPORT, &import.evicted_runs, err) ||
        !store_commit(store, QUOTA_IMPORT, err))
        return store_rollback(store);
    import_reset_leases(&import);
    struct buf out = {0};
    conclude(context_of(request), &import, &out);
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* The import goes on if its client leaves, so whichever of the two ends last frees this. */
struct large_import {
    struct route_context *context;
    bool has_ended, was_abandoned;
    struct buf answer; /* empty if it failed */
    struct error err;
};

static void free_if_unused(struct large_import *large)
{
    if (!large->has_ended || !large->was_abandoned)
        return;
    buf_free(&large->answer);
    free(large);
}

static void abandon(void *context)
{
    struct large_import *large = context;
    large->was_abandoned = true;
    free_if_unused(large);
}

static void on_imported(void *context, const struct import *import, const struct error *err)
{
    struct large_import *large = context;
    if (err)
        large->err = *err;
    else
        conclude(large->context, import, &large->answer);
    large->has_ended = true;
    free_if_unused(large);
}

static bool has_ended(struct http_request *request)
{
    return ((struct large_import *)request->state)->has_ended;
}

static bool answer_large_import(struct http_request *request, struct error *err)
{
    struct large_import *large = request->state;
    if (!large->has_ended) /* We are stopping, and it may yet be written. */
        return http_hang_up(request);
    *err = large->err;
    return large->answer.size && http_reply(request, 200, TYPE_JSON, &large->answer);
}

static bool import_by_size(struct http_request *request, struct error *err)
{
    struct route_context *context = context_of(request);
    if (request->free_state == abandon)
        return answer_large_import(request, err);
    if (request->body.size <= LARGEST_INLINE_IMPORT)
        return once_stored(request, err);
    if (store_is_busy(request))
        return hold_for_store(request, err);
    if (state_dir_problem(context->state_dir)) {
        *err = *state_dir_problem(context->state_dir);
        return false;
    }
    if (!http_check_hold(request, context->storage_holds, err))
        return false;
    struct large_import *large = request->state = xcalloc(1, sizeof *large);
    request->free_state = abandon;
    large->context = context;
    transfers_import(context->transfers, &request->body, on_imported, large);
    return http_hold(request, context->storage_holds, 0, has_ended, err);
}

static const struct route routes[] = {
    {"POST", "/v1/snapshot", ACCESS_PRIVATE, "", import_inline, .takes_import = true,
     .guard = import_by_size},
};

const struct route_table import_routes = {routes, COUNT_OF(routes)};
