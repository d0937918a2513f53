/* /v1/roster, and the routes under /v1/task by which the training work reports. */
#include <stddef.h>

#include "base/json_in.h"
#include "base/json_out.h"
#include "membership.h"
#include "roster/chief.h"
#include "roster/job_run.h"
#include "roster/mirror.h"
#include "runs/render.h"
#include "task/launch_env.h"

/* How long an answer waits for the chief before making do without it. */
#define CHIEF_PATIENCE (2 * SECOND)

static struct membership *membership_of(const struct http_request *request)
{
    return service_of(request)->membership;
}

static bool has_every_row(struct http_request *request)
{
    struct link *link = membership_of(request)->link;
    return !link || !link_watch(link);
}

uint64_t roster_version(struct http_request *request)
{
    const struct membership *membership = membership_of(request);
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    return roster && has_every_row(request) ? membership->version_base + roster->revision : 0;
}

bool get_roster(struct http_request *request, struct error *err)
{
    struct membership *membership = membership_of(request);
    const struct roster *roster = membership_roster(membership, err);
    if (!roster)
        return false;
    if (!has_every_row(request) && !request->hold_expired)
        return http_hold(request, &membership->local_holds, CHIEF_PATIENCE, has_every_row, err);
    const struct link *link = membership->link;
    struct roster_view view = {.chief_error = link ? link_error(link) : NULL,
                               .has_every_row = !link || link_mirror(link)->has_every_row,
                               .is_public = !request->is_trusted};
    struct buf out = {0};
    roster_to_json(&out, roster, &view);
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool read_exit(json_t *body, struct exit_status *exit_status, const char **detail,
                      struct error *err)
{
    static const char *const keys[] = {"code", "signal", "detail", NULL};
    const json_t *code = json_in_get(body, "code"), *signal = json_in_get(body, "signal");
    const json_t *text = json_in_get(body, "detail");
    int64_t number, signal_number = 0;
    if (!json_in_known_keys(body, keys, err))
        return false;
    if (!json_in_int(code, -INT8_MAX, INT32_MAX, &number))
        return json_in_mismatch("code", "an exit code", code, err);
    if (signal && !json_in_int(signal, 1, INT8_MAX, &signal_number))
        return json_in_mismatch("signal", "a signal's number", signal, err);
    *detail = json_in_text(text);
    /* Python gives the return code -N for a process that signal N killed. */
    *exit_status = number < 0 ? (struct exit_status){128 - (int)number, (int)-number}
                              : (struct exit_status){(int)number, (int)signal_number};
    return !text || *detail || json_in_mismatch("detail", "a string", text, err);
}

static bool chief_has_heard(struct http_request *request)
{
    const struct link *link = membership_of(request)->link;
    return !link || link_is_settled(link);
}

static bool reply_to_exit(struct http_request *request)
{
    const struct membership *membership = membership_of(request);
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    AUTO_BUF struct buf explanation = {0};
    membership_describe_failure(membership, &explanation);
    const char *chief_error = membership->link ? link_error(membership->link) : NULL;
    if (!chief_error && !chief_has_heard(request))
        chief_error = "the chief (rank 0) has not answered";

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "state", member_state_names[membership->work.state]);
    json_put_text(&out, "chief_error", chief_error);
    json_out_key(&out, "first_failure");
    failure_to_json(&out, roster ? &roster->first_failure : &(struct failure){.rank = NO_RANK},
                    true);
    json_put_text(&out, "explanation", explanation.size ? buf_text(&explanation) : NULL);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* The pod may end as soon as this is answered, so the answer waits for the chief to hear. */
bool post_exit(struct http_request *request, struct error *err)
{
    struct membership *membership = membership_of(request);
    if (request->was_held)
        return reply_to_exit(request);
    json_auto_t *body = body_object(request, err);
    struct exit_status exit_status = {0};
    const char *detail = NULL;
    /* A refused `run` would be taken to have vanished, which is worse than a lost note. */
    bool must_be_stored = !membership->work.attachment.connection;
    if (!body || !read_exit(body, &exit_status, &detail, err) ||
        !work_end(membership, exit_status, detail, must_be_stored, err))
        return false;
    return (!chief_has_heard(request) &&
            http_hold(request, &membership->local_holds, CHIEF_PATIENCE, chief_has_heard, err)) ||
           reply_to_exit(request);
}

bool is_jobs_own_run(const struct http_request *request)
{
    const struct membership *membership = membership_of(request);
    if (membership->seat.expected < 2 ||
        strcmp(request->target.segments[RUN_ID_SEGMENT], job_run_id(membership->seat.job)) != 0)
        return false;
    struct error ignored;
    const struct run *run = requested_run(request, &ignored);
    return membership->link ? !run : run && !part_has_ended(run_part(run, PART_RUN));
}

bool post_task_progress(struct http_request *request, struct error *err)
{
    struct membership *membership = membership_of(request);
    json_auto_t *body = membership_roster(membership, err) ? body_object(request, err) : NULL;
    const struct store *store = &service_of(request)->store;
    uint64_t disk_failures = store->journal_failures;
    if (!body || !work_report_progress(membership, body, err))
        return false;
    if (store->journal_failures != disk_failures)
        return fail(err, ERR_UNAVAILABLE, "%s", state_dir_problem(service_of(request)->state_dir));

    struct buf out = {0};
    const struct run *run = store_get(store, job_run_id(membership->seat.job), err);
    if (run) {
        render_summary(&out, run, false);
        return http_reply(request, 200, TYPE_JSON, &out);
    }
    json_out_open(&out, '{');
    json_put_text(&out, "id", job_run_id(membership->seat.job));
    json_put_uint(&out, "rank", membership->seat.rank);
    json_put_int_if(&out, "step", membership->work.progress_at && membership->work.step >= 0,
                    membership->work.step);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

static void on_run_gone(struct connection_owner *attachment, UNUSED bool hung_up)
{
    struct membership *membership =
        (struct membership *)((char *)attachment - offsetof(struct membership, work.attachment));
    struct error ignored;
    if (membership->work.state == MEMBER_PRESENT)
        work_end(membership, (struct exit_status){NO_CODE, 0}, VANISHED_DETAIL, false, &ignored);
}

static bool never(UNUSED struct http_request *request)
{
    return false;
}

static bool reply_to_attach(struct http_request *request, const char *env_problem)
{
    struct service *service = service_of(request);
    const struct membership *membership = service->membership;
    struct error err;
    const char *no_roster = membership_roster(membership, &err) ? NULL : err.detail;
    if (!no_roster && seat_is_remote(&membership->seat) && !token_current(&service->token))
        no_roster = NO_TOKEN_FOR_CHIEF;
    json_auto_t *variables =
        service->identity.task && !env_problem ? launch_env_known(service->identity.task) : NULL;

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "cannot_wait", env_problem ? env_problem : no_roster);
    json_out_key(&out, "variables");
    json_out_value(&out, variables);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* The first request on a connection attaches; the second is held for as long as the work lasts. */
bool post_attach(struct http_request *request, struct error *err)
{
    struct service *service = service_of(request);
    struct membership *membership = service->membership;
    struct work *work = &membership->work;
    if (work->attachment.connection == request->connection)
        return http_hold(request, &membership->check_ins, 0, never, err);
    if (work->attachment.connection && work->state == MEMBER_PRESENT)
        return fail(err, ERR_CONFLICT, "another rollcall run is attached to this sidecar");

    json_auto_t *body = body_object(request, err);
    uint64_t pid;
    if (!body)
        return false;
    if (!json_in_uint(json_in_get(body, "pid"), INT32_MAX, &pid) || !pid)
        return json_in_mismatch("pid", "a process id", json_in_get(body, "pid"), err);
    AUTO_BUF struct buf env = {0};
    json_out_value(&env, json_in_get(body, "env"));

    work->pid = (int)pid;
    work->attachment.on_close = on_run_gone;
    http_own_connection(request, &work->attachment);
    bool is_understood = service_take_env(service, buf_text(&env), env.size, false, err);
    if (!is_understood) { /* the work starts all the same */
        work_begin(membership);
        membership_tell(membership);
    }
    return reply_to_attach(request, is_understood ? NULL : err->detail);
}
