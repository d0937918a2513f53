/* A run's progress, and a member's, which goes to the job's run by way of the chief. */
#include "runs/progress.h"
#include "base/clock.h"
#include "base/json_out.h"
#include "roster/membership/membership.h"
#include "run_request.h"
#include "runs/render.h"
#include "runs/trouble.h"

static uint64_t progress_version(struct http_request *request)
{
    return version_of_parts(request, 1 << PART_PROGRESS | 1 << PART_SERIES);
}

static bool get_progress(struct http_request *request, struct error *err)
{
    return reply_about_run(request, render_progress, err);
}

static bool post_task_progress(struct http_request *request, struct error *err)
{
    struct route_context *context = context_of(request);
    struct membership *membership = context->membership;
    json_auto_t *body = http_json_body(request, err);
    if (!body || !membership_report_progress(membership, body, err))
        return false;

    struct buf out = {0};
    const struct run *run = store_get(context->store, membership_run_id(membership), err);
    if (run) {
        render_summary(&out, run, run_find_trouble(run, &(struct trouble_filter){0}), false);
        return http_reply(request, 200, TYPE_JSON, &out);
    }
    int64_t step = membership_step(membership);
    json_out_open(&out, '{');
    json_put_text(&out, "id", membership_run_id(membership));
    json_put_uint(&out, "rank", membership_placement(membership)->rank);
    json_put_int_if(&out, "step", step >= 0, step);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool is_jobs_own_run(const struct http_request *request)
{
    const struct membership *membership = context_of(request)->membership;
    const struct placement *placement = membership_placement(membership);
    if (placement->expected < 2 ||
        strcmp(request->target.segments[RUN_ID_SEGMENT], membership_run_id(membership)) != 0)
        return false;
    struct error ignored;
    const struct run *run = requested_run(request, &ignored);
    return placement->rank ? !run : run && !part_has_ended(run_part(run, PART_RUN));
}

static bool post_progress(struct http_request *request, struct error *err)
{
    if (is_jobs_own_run(request))
        return post_task_progress(request, err);
    struct store *store = context_of(request)->store;
    struct run *run = requested_run(request, err);
    json_auto_t *body = run ? http_json_body(request, err) : NULL;
    const ProgressReport *report = body ? progress_read(body, &request->arena, err) : NULL;
    if (!report)
        return false;
    struct membership *membership = context_of(request)->membership;
    bool is_for_job = json_object_size(body) && strcmp(run->id, membership_run_id(membership)) == 0;
    bool succeeded = (!is_for_job || membership_note_direct_progress(membership, err)) &&
                     progress_apply(store, run, report, NO_PACE, clock_wall(), err);
    if (!finish_write(request, run->id, succeeded, QUOTA_ORDINARY, err))
        return false;
    /* Only the summary: this may be called on every step, and attempts can run to megabytes. */
    struct buf out = {0};
    render_summary(&out, run, run_find_trouble(run, &(struct trouble_filter){0}), false);
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* A member passes progress on to the chief, so its own disk has no say. */
static bool once_stored_by_chief(struct http_request *request, struct error *err)
{
    bool is_passed_on = !request->was_held &&
                        membership_placement(context_of(request)->membership)->rank &&
                        (request->route->handle == post_task_progress || is_jobs_own_run(request));
    return is_passed_on ? request->route->handle(request, err) : once_stored(request, err);
}

static const struct route routes[] = {
    GUARDED(once_stored_by_chief, "POST", "/v1/task/progress", "", post_task_progress),
    READ(RUN "/progress", PRIVATE, "wait", get_progress, progress_version),
    GUARDED(once_stored_by_chief, "POST", RUN "/progress", "", post_progress),
};

const struct route_table progress_routes = {routes, COUNT_OF(routes)};
