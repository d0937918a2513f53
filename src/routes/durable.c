#include "durable.h"

#include "base/clock.h"
#include "base/text.h"
#include "runs/storage/state_dir.h"

#define REPORT_PATIENCE (2 * SECOND)

/* Each write does and undoes all that is staged, so that must stay small. */
enum { MOST_STAGED_CHANGES = 4096 };

struct pending_write {
    struct receipt receipt;
    bool succeeded;
    struct error err;
};

bool store_is_busy(struct http_request *request)
{
    const struct route_context *context = context_of(request);
    return (context->store->is_locked || context->store->staged_count > MOST_STAGED_CHANGES) &&
           !state_dir_problem(context->state_dir);
}

static bool store_is_free(struct http_request *request)
{
    return !store_is_busy(request);
}

bool hold_for_store(struct http_request *request, struct error *err)
{
    return http_hold(request, context_of(request)->storage_holds, 0, store_is_free, err);
}

static bool is_settled(struct http_request *request)
{
    return !((struct pending_write *)request->state)->receipt.is_pending;
}

static void forget_write(void *write)
{
    receipt_cancel(&((struct pending_write *)write)->receipt);
}

static struct pending_write *await_disk(struct http_request *request)
{
    struct pending_write *write = request->state = arena_alloc(&request->arena, sizeof *write);
    request->free_state = forget_write;
    buf_free(&request->body);
    state_dir_await(context_of(request)->state_dir, &write->receipt);
    return write;
}

static bool answer_write(struct http_request *request, struct error *err)
{
    const struct pending_write *write = request->state;
    if (write->receipt.is_pending) /* We are stopping, and the batch may yet be written. */
        return http_hang_up(request);
    if (write->receipt.is_refused)
        *err = write->receipt.problem;
    else if (!write->succeeded)
        *err = write->err;
    return write->succeeded && !write->receipt.is_refused;
}

static bool run_handler(struct http_request *request, struct error *err)
{
    WRITING_TO(context_of(request)->store);
    return request->route->handle(request, err);
}

bool once_stored(struct http_request *request, struct error *err)
{
    const struct route_context *context = context_of(request);
    if (request->free_state == forget_write)
        return answer_write(request, err);
    if (store_is_busy(request))
        return hold_for_store(request, err);
    if (!context->state_dir)
        return request->route->handle(request, err);
    if (!http_check_hold(request, context->storage_holds, err))
        return false;

    bool succeeded = run_handler(request, err);
    /* A refusal, or a write that changes nothing, may rest on staged writes, so it waits too. */
    if (!context->store->staged_count)
        return succeeded;
    struct pending_write *write = await_disk(request);
    write->succeeded = succeeded;
    if (!succeeded)
        write->err = *err;
    return write->receipt.is_pending
               ? http_hold(request, context->storage_holds, 0, is_settled, err)
               : answer_write(request, err);
}

bool stored_if_possible(struct http_request *request, struct error *err)
{
    const struct route_context *context = context_of(request);
    if (request->free_state != forget_write) {
        if (!request->route->handle(request, err))
            return false;
        if (http_is_held(request) || !context->state_dir ||
            (await_disk(request)->receipt.is_pending &&
             http_hold(request, context->storage_holds, REPORT_PATIENCE, is_settled, err)))
            return true;
    }
    const struct receipt *receipt = &((struct pending_write *)request->state)->receipt;
    AUTO_BUF struct buf why = {0};
    buf_add_printable(&why, receipt->is_refused ? receipt->problem.detail : "the disk is slow");
    if (receipt->is_pending || receipt->is_refused)
        http_add_header(request, "X-Rollcall-Not-Stored", buf_text(&why));
    return true;
}
