/* What the training work has reported: that it began, how far it is, and how it ended. */
#include <stdlib.h>
#include <unistd.h>

#include "base/json_in.h"
#include "base/json_out.h"
#include "base/log.h"
#include "base/text.h"
#include "internal.h"
#include "roster/chief.h"
#include "runs/progress.h"
#include "task/environment.h"
#include "task/launch_env.h"

static void set_outcome(struct work *work, const struct failure *outcome)
{
    work->state = outcome->exit_status.exit_code ? MEMBER_FAILED : MEMBER_FINISHED;
    work->exit_status = outcome->exit_status;
    work->ended_at = outcome->time_ns;
    replace_text(&work->detail, outcome->detail);
}

/* A persistent volume outlives its pod, and what one pod reported is not true of the next. */
static void forget_other_pod(const struct membership_parts *parts)
{
    const char *uid = identity_variable(parts->identity, "POD_UID");
    const char *last_uid = state_dir_metadata(parts->state_dir, POD_KEY);
    if (!uid || text_equal(uid, last_uid))
        return;
    if (last_uid) {
        store_set_metadata(parts->store, POSTED_ENV_KEY, NULL);
        store_set_metadata(parts->store, OUTCOME_KEY, NULL);
        store_set_metadata(parts->store, ROSTER_KEY, NULL);
    }
    store_set_metadata(parts->store, POD_KEY, uid);
    struct error ignored; /* the directory logs its own trouble */
    store_commit(parts->store, QUOTA_RESERVE, &ignored);
}

static void restore_posted_env(const struct membership_parts *parts)
{
    const char *metadata = state_dir_metadata(parts->state_dir, POSTED_ENV_KEY);
    if (!metadata)
        return;
    struct error err;
    json_auto_t *env = environment_parse(metadata, strlen(metadata), &err);
    struct task *task = env ? identity_try(parts->identity, env, &err) : NULL;
    if (task)
        identity_adopt(parts->identity, env, task);
    else
        log_warn("the environment that was posted before no longer fits: %s", err.detail);
}

void work_restore(struct membership *membership)
{
    struct membership_parts *parts = &membership->parts;
    if (parts->state_dir)
        forget_other_pod(parts);
    if (!parts->config->is_embedded)
        restore_posted_env(parts);
    membership->work.state = MEMBER_PRESENT;
    membership->work.pid = parts->config->is_embedded ? getpid() : 0;
    const char *metadata = state_dir_metadata(parts->state_dir, OUTCOME_KEY);
    if (!metadata || parts->config->is_embedded) /* a `run` is new work by nature */
        return;
    struct error ignored;
    json_auto_t *saved = json_in_parse(metadata, strlen(metadata), &ignored);
    struct failure outcome = failure_from_json(saved, 1);
    set_outcome(&membership->work, &outcome);
}

void work_note_beginning(struct store *store)
{
    store_set_metadata(store, OUTCOME_KEY, NULL);
}

void work_begin(struct membership *membership)
{
    struct work *work = &membership->work;
    if (work->state == MEMBER_LEFT)
        return;
    if (work->state != MEMBER_PRESENT)
        work->progress_at = 0;
    work->state = MEMBER_PRESENT;
    work->work_generation++;
    replace_text(&work->detail, NULL);
}

/* The end of a long text is where a traceback names its cause. */
static const char *last_part(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length <= MAX_DETAIL_BYTES)
        return text;
    for (text += length - MAX_DETAIL_BYTES; (*text & 0xC0) == 0x80;)
        text++;
    return text;
}

bool work_end(struct membership *membership, struct exit_status exit_status, const char *detail,
              bool must_be_stored, struct error *err)
{
    struct work *work = &membership->work;
    bool has_ended = work->state == MEMBER_FINISHED || work->state == MEMBER_FAILED;
    if (has_ended && work->exit_status.exit_code == exit_status.exit_code)
        return true;

    struct failure outcome = {.detail = (char *)last_part(detail),
                              .exit_status = exit_status,
                              .time_ns = membership_now(membership)};
    AUTO_BUF struct buf metadata = {0};
    failure_to_json(&metadata, &outcome, true);
    struct store *store = membership->parts.store;
    store_set_metadata(store, OUTCOME_KEY, buf_text(&metadata));
    if (!store_commit(store, QUOTA_RESERVE, err) && must_be_stored)
        return false;

    /* Another outcome means that the container has been run again. */
    work->work_generation += has_ended;
    set_outcome(work, &outcome);
    membership_announce(membership);
    return true;
}

static bool is_valid_progress(json_t *body, struct progress_report *report, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    return progress_read(body, &arena, report, err);
}

void progress_bodies_merge(json_t **earlier, json_t *later)
{
    struct progress_report ignored_report;
    struct error ignored;
    json_auto_t *copy = must(json_deep_copy(later));
    if (*earlier && json_object_update_recursive(*earlier, copy) == 0 &&
        is_valid_progress(*earlier, &ignored_report, &ignored))
        return;
    json_decref(*earlier);
    *earlier = json_incref(copy);
}

bool membership_report_progress(struct membership *membership, json_t *body, struct error *err)
{
    struct work *work = &membership->work;
    struct progress_report report;
    if (!is_valid_progress(body, &report, err))
        return false;
    if (!json_object_size(body))
        return true;
    if (report.step >= 0 || !work->progress_at)
        work->step = report.step;
    work->progress_at = membership_now(membership);
    progress_bodies_merge(&work->unsent_progress, body);
    /* A member's report can wait for its next check-in. */
    uint64_t disk_failures = membership->parts.store->journal_failures;
    if (membership->server)
        chief_server_check_self_in(membership->server);
    return membership->parts.store->journal_failures == disk_failures ||
           fail(err, ERR_UNAVAILABLE, "%s", state_dir_problem(membership->parts.state_dir));
}

static bool take_environment(struct membership *membership, const char *text, size_t size,
                             bool must_be_stored, struct error *err)
{
    struct membership_parts *parts = &membership->parts;
    json_auto_t *env = environment_parse(text, size, err);
    struct task *task = env ? identity_try(parts->identity, env, err) : NULL;
    if (!task)
        return false;
    AUTO_BUF struct buf metadata = {0};
    json_out_value(&metadata, env);
    store_set_metadata(parts->store, POSTED_ENV_KEY, buf_text(&metadata));
    work_note_beginning(parts->store);
    if (!store_commit(parts->store, QUOTA_ORDINARY, err) && must_be_stored) {
        task_free(task);
        return false;
    }
    identity_adopt(parts->identity, env, task);
    work_begin(membership);
    membership_refresh(membership);
    return true;
}

bool membership_take_environment(struct membership *membership, const char *text, size_t size,
                                 struct error *err)
{
    return take_environment(membership, text, size, true, err);
}

bool membership_end_work(struct membership *membership, struct exit_status status,
                         const char *detail, struct error *err)
{
    /* A refused `run` would be taken to have vanished, which is worse than a lost record. */
    return work_end(membership, status, detail, !membership->work.attachment.connection, err);
}

enum member_state membership_state(const struct membership *membership)
{
    return membership->work.state;
}

int64_t membership_step(const struct membership *membership)
{
    return membership->work.progress_at ? membership->work.step : -1;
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

static bool reply_to_attach(struct membership *membership, struct http_request *request,
                            const char *env_problem)
{
    struct membership_parts *parts = &membership->parts;
    struct error err;
    const char *no_roster = membership_roster(membership, &err) ? NULL : err.detail;
    if (!no_roster && placement_is_remote(&membership->placement) && !token_current(parts->token))
        no_roster = NO_TOKEN_FOR_CHIEF;
    json_auto_t *variables = membership_task(membership) && !env_problem
                                 ? launch_env_known(membership_task(membership))
                                 : NULL;

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "cannot_wait", env_problem ? env_problem : no_roster);
    json_out_key(&out, "variables");
    json_out_value(&out, variables);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* The first request on a connection attaches; the second is held for as long as the work lasts. */
bool membership_serve_attach(struct membership *membership, struct http_request *request,
                             struct error *err)
{
    struct work *work = &membership->work;
    if (work->attachment.connection == request->connection)
        return http_hold(request, &membership->check_ins, 0, never, err);
    if (work->attachment.connection && work->state == MEMBER_PRESENT)
        return fail(err, ERR_CONFLICT, "another rollcall run is attached to this sidecar");

    json_auto_t *body = http_json_body(request, err);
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
    bool is_understood = take_environment(membership, buf_text(&env), env.size, false, err);
    if (!is_understood) { /* the work starts all the same */
        work_begin(membership);
        membership_announce(membership);
    }
    return reply_to_attach(membership, request, is_understood ? NULL : err->detail);
}
