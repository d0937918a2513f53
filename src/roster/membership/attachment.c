/*
 * The sidecar's end of POST /v1/task/attach.
 *
 * The first request on a connection attaches a `rollcall run`. Each one after it tells the state of
 * the command, and is held until the chief has something new to say to it. So a connection is open
 * for as long as the command lives, and its closing without a report means that both were killed.
 */
#include <stddef.h>

#include "base/json_in.h"
#include "base/json_out.h"
#include "internal.h"
#include "task/launch_env.h"

/* How often a command that waits is told for whom. */
#define WAITING_UPDATE_INTERVAL SECOND

static void on_run_gone(struct connection_owner *attachment, UNUSED bool hung_up)
{
    struct membership *membership =
        (struct membership *)((char *)attachment - offsetof(struct membership, attachment));
    struct error ignored;
    if (membership->workload.state == MEMBER_PRESENT)
        membership_end_work(membership, (struct exit_status){NO_CODE, 0}, VANISHED_DETAIL,
                            &ignored);
    membership_on_change(membership);
}

static bool has_new_grant(struct http_request *request)
{
    const struct workload *workload = &((const struct membership *)request->state)->workload;
    const Command *command = &workload->command;
    const Grant *grant = &workload->grant;
    if (!command->id || command->is_wait || workload->state != MEMBER_PRESENT)
        return false;
    if (command->has_started)
        return grant->is_released && grant->ticket != command->ticket;
    return grant->is_released || grant->ticket != command->ticket;
}

static void put_grant(struct buf *out, const struct membership *membership)
{
    json_out_key(out, "grant");
    protocol_write(out, &membership->workload.grant);
    if (workload_is_waiting(&membership->workload) && !membership->workload.grant.is_released)
        json_put_text(out, "waiting_for", membership_waiting_for(membership));
}

static bool reply_to_attach(struct membership *membership, struct http_request *request,
                            const char *env_targets, const char *env_problem)
{
    struct error err, ignored;
    const char *no_roster = membership_roster(membership, &err) ? NULL : err.detail;
    if (!no_roster && placement_is_remote(&membership->placement) &&
        !token_current(membership->parts.token))
        no_roster = NO_TOKEN_FOR_CHIEF;
    const struct task *task = identity_task(membership->parts.identity, &ignored);
    json_auto_t *variables =
        task && env_targets && !env_problem ? launch_env_known(task, env_targets) : NULL;

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "cannot_wait", env_problem ? env_problem : no_roster);
    AUTO_FREE char *placement =
        xasprintf("member %zu of %zu in the job \"%s\"", membership->placement.rank,
                  membership->placement.expected, membership_run_id(membership));
    json_put_int_if(&out, "member", !no_roster, (int64_t)membership->placement.rank);
    json_put_text(&out, "placement", no_roster ? NULL : placement);
    json_out_key(&out, "variables");
    json_out_value(&out, variables);
    json_put_open(&out, "warnings", '[');
    for (size_t i = 0; variables && i < task->warning_count; i++)
        json_out_text(&out, task->warnings[i]);
    buf_putc(&out, ']');
    put_grant(&out, membership);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool attach(struct membership *membership, struct http_request *request, json_t *body,
                   const Command *command, struct error *err)
{
    struct workload *workload = &membership->workload;
    bool is_same_command = command->id == workload->command.id;
    if (membership->attachment.connection && workload->state == MEMBER_PRESENT && !is_same_command)
        return fail(err, ERR_CONFLICT, "another rollcall run is attached to this sidecar");
    uint64_t pid;
    if (!json_in_uint(json_in_get(body, "pid"), INT32_MAX, &pid) || !pid)
        return json_in_mismatch("pid", "a process id", json_in_get(body, "pid"), err);
    AUTO_BUF struct buf env = {0};
    json_out_value(&env, json_in_get(body, "env"));

    membership->attachment.on_close = on_run_gone;
    http_own_connection(request, &membership->attachment);
    /* The work starts even with an environment that we cannot read. */
    bool is_understood =
        (is_same_command && state_has_ended(workload->state) &&
         workload->outcome.exit_status.exit_code != NO_CODE) ||
        membership_adopt_environment(membership, buf_text(&env), env.size, false, err);
    workload->pid = (int)pid;
    workload_take_command(workload, command);
    membership_refresh(membership);
    return reply_to_attach(membership, request, json_in_text(json_in_get(body, "env_targets")),
                           is_understood ? NULL : err->detail);
}

static Command *read_command(json_t *body, struct arena *arena, struct error *err)
{
    Command *command = protocol_read(OUR_TYPE(command), json_in_get(body, "command"), arena, err);
    if (!command)
        fail_within(err, "command: ");
    else if (!command->id)
        fail(err, ERR_MALFORMED, "command.id: expected a number above 0");
    return command && command->id ? command : NULL;
}

bool membership_serve_attach(struct membership *membership, struct http_request *request,
                             struct error *err)
{
    request->state = membership;
    if (!request->was_held) {
        json_auto_t *body = http_json_body(request, err);
        const Command *command = body ? read_command(body, &request->arena, err) : NULL;
        if (!command)
            return false;
        if (membership->attachment.connection != request->connection)
            return attach(membership, request, body, command, err);
        if (workload_take_command(&membership->workload, command))
            membership_announce(membership);
        if (!has_new_grant(request))
            return http_hold(request, &membership->attachments,
                             workload_is_waiting(&membership->workload) ? WAITING_UPDATE_INTERVAL
                                                                        : 0,
                             has_new_grant, err);
    }
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "cannot_wait", membership_why_no_barrier(membership));
    put_grant(&out, membership);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}
