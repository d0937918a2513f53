/* The sidecar's end of its tie to `rollcall run`: it takes each Report, and makes the replies. */
#include <stddef.h>

#include "base/json_out.h"
#include "base/text.h"
#include "chief_client.h"
#include "chief_server.h"
#include "roster/membership/wire.h"
#include "task/launch_env.h"

bool membership_take_report(struct membership *membership, Report *report, struct error *err)
{
    struct workload *workload = &membership->workload;
    /* A `run` that restarts its command keeps its tie, and the order of its reports. */
    if (report->command && report->command->restarts && membership->run.is_attached &&
        state_has_ended(workload->state) && report->sequence > membership->run.sequence)
        membership->run.command = report->command->id;
    if (!report->command || !report->command->id || report->command->id != membership->run.command)
        return fail(err, ERR_CONFLICT, "command: no such command is attached to this sidecar");
    if (report->progress && !progress_check(report->progress, err))
        return false;
    if (report->sequence <= membership->run.sequence)
        return true;
    membership->run.sequence = report->sequence;
    uint64_t now = membership_now(membership);
    bool is_urgent = workload_take_command(workload, report->command) || report->is_urgent;
    if (report->evidence && report->evidence_revision != membership->run.evidence_revision)
        workload_take_evidence(workload, report->evidence, now);
    membership->run.evidence_revision = report->evidence_revision;
    if (report->setups && report->setups_revision != membership->run.setups_revision)
        kept_set(&membership->run.setups, report->setups);
    membership->run.setups_revision = report->setups_revision;
    membership_pass_on_setups(membership);
    if (report->progress)
        workload_take_progress(workload, report->progress, now);
    hold_queue_review(&membership->attachments);
    const Outcome *outcome = report->outcome;
    if (outcome && workload_would_end(workload, EXIT_STATUS_OF(outcome)))
        return membership_end_work(membership, EXIT_STATUS_OF(outcome), outcome->detail, err);
    /* Otherwise it goes with a member's next check-in. */
    if (is_urgent || membership->server)
        membership_announce(membership);
    return true;
}

static Welcome *welcome_of(struct membership *membership, const Attach *greeting,
                           const struct error *env_problem, struct arena *arena)
{
    struct error why_none, ignored;
    bool has_roster = membership_roster(membership, &why_none);
    if (has_roster && placement_is_remote(&membership->placement) &&
        !token_current(membership->parts.token) && !membership->parts.token->is_derived)
        has_roster = fail(&why_none, ERR_NOT_FOUND, NO_TOKEN_FOR_CHIEF);
    const struct error *problem = env_problem ? env_problem : has_roster ? NULL : &why_none;
    replace_text(&membership->run.cannot_wait, problem ? problem->detail : NULL);

    Welcome *welcome = message_new(OUR_TYPE(welcome), arena);
    welcome->is_out_of_range = problem && text_equal(problem->code, CODE_RANK_OUT_OF_RANGE);
    SET_IF(welcome, member, has_roster, (uint32_t)membership->placement.rank);
    welcome->member_count = has_roster ? (uint32_t)membership->placement.expected : 0;
    if (placement_is_remote(&membership->placement))
        welcome->chief_host = arena_strdup(arena, membership->placement.chief.host);
    welcome->placement =
        arena_printf(arena, "member %zu of %zu in the job \"%s\"", membership->placement.rank,
                     membership->placement.expected, membership_run_id(membership));
    const struct task *task = identity_task(membership->parts.identity, &ignored);
    if (!task || !HAS(greeting, env_targets) || env_problem)
        return welcome;
    json_auto_t *variables = launch_env_known(task, greeting->env_targets);
    AUTO_BUF struct buf text = {0};
    json_out_value(&text, variables);
    welcome->variables = arena_strdup(arena, buf_text(&text));
    welcome->warnings = arena_array(arena, task->warning_count + 1, sizeof *welcome->warnings);
    for (size_t i = 0; i < task->warning_count; i++)
        welcome->warnings[welcome->n_warnings++] = (char *)task->warnings[i];
    struct error gap;
    if (!problem && !launch_env_check_known(task, greeting->env_targets, &gap))
        welcome->warnings[welcome->n_warnings++] =
            arena_printf(arena, "--env leaves variables unset: %s", gap.detail);
    return welcome;
}

Welcome *membership_attach(struct membership *membership, const Attach *greeting,
                           void (*on_change)(void *), void *context, struct arena *arena,
                           struct error *err)
{
    struct workload *workload = &membership->workload;
    const Command *command = greeting->report ? greeting->report->command : NULL;
    if (!command || !command->id || greeting->pid <= 0) {
        error_set(err, ERR_MALFORMED, "expected a pid and a report with a command's id");
        return NULL;
    }
    bool is_same_command = command->id == workload->command.id;
    if (membership->run.is_attached && workload->state == MEMBER_PRESENT && !is_same_command) {
        error_set(err, ERR_CONFLICT, "another rollcall run is attached to this sidecar");
        return NULL;
    }
    membership_detach(membership);
    membership->run = (struct attached_run){
        .is_attached = true, .command = command->id, .on_change = on_change, .context = context};
    /* The work starts even with an environment that we cannot read. */
    struct error problem;
    bool is_understood = (is_same_command && state_has_ended(workload->state) &&
                          workload->outcome.exit_status.exit_code != NO_CODE) ||
                         membership_adopt_environment(membership, greeting->env,
                                                      strlen(greeting->env), false, &problem);
    workload->pid = greeting->pid;
    workload_take_command(workload, command);
    membership_refresh(membership);
    return membership_take_report(membership, greeting->report, err)
               ? welcome_of(membership, greeting, is_understood ? NULL : &problem, arena)
               : NULL;
}

void membership_detach(struct membership *membership)
{
    replace_text(&membership->run.cannot_wait, NULL);
    kept_set(&membership->run.setups, NULL);
    membership->run = (struct attached_run){0};
}

ReportReply *membership_reply(struct membership *membership, struct arena *arena)
{
    struct workload *workload = &membership->workload;
    const struct member *member =
        membership->client ? chief_client_member(membership->client) : NULL;
    struct error ignored;
    ReportReply *reply = message_new(OUR_TYPE(report_reply), arena);
    reply->sequence = membership->run.sequence;
    reply->grant = &workload->grant;
    reply->is_heard = state_has_ended(workload->state) && membership_is_settled(membership);
    SET_TEXT(reply, chief_error, member ? member->error : NULL);
    SET_TEXT(reply, cannot_wait,
             member && member->has_foreign_chief ? member->error : membership->run.cannot_wait);
    const struct token *token = membership->parts.token;
    reply->lacks_secret = token->is_derived && !token->is_pending && !token->value &&
                          placement_is_remote(&membership->placement);
    /* Until the chief knows of the command, its verdict is on the one before. */
    if (!workload_is_waiting(workload) &&
        (!member || member->error || member->delivered.command == workload->command.id))
        reply->diagnosis = (Diagnosis *)membership_diagnosis(membership, &ignored);
    const struct chief *chief = membership->server ? chief_server_chief(membership->server) : NULL;
    reply->restart = chief    ? chief_restart(chief, arena)
                     : member ? member_restart(member, arena)
                              : NULL;
    AUTO_BUF struct buf bytes = {0}, cost = {0};
    if (chief && reply->diagnosis && reply->diagnosis->is_final)
        chief_describe_cost(chief, &cost);
    reply->cost = arena_strdup(arena, buf_text(&cost));
    message_pack(&bytes, reply);
    reply->version = text_hash(bytes.data, bytes.size) | 1;
    return reply;
}

void membership_add_waiting_for(const struct membership *membership, ReportReply *reply)
{
    if (workload_is_waiting(&membership->workload) && !membership->workload.grant.is_released)
        SET_TEXT(reply, waiting_for, membership_waiting_for(membership));
}

/* A connection is open for as long as the command lives, so its closing means both were killed. */
static void on_run_gone(struct connection_owner *attachment, UNUSED bool hung_up)
{
    struct membership *membership =
        (struct membership *)((char *)attachment - offsetof(struct membership, attachment));
    struct error ignored;
    membership->run.is_attached = false;
    bool was_to_restart = membership->workload.command.may_restart;
    membership->workload.command.may_restart = false;
    if (was_to_restart && membership->workload.state != MEMBER_PRESENT)
        membership_announce(membership);
    if (membership->workload.state == MEMBER_PRESENT)
        membership_end_work(membership, (struct exit_status){NO_CODE, 0}, VANISHED_DETAIL,
                            &ignored);
    membership_on_change(membership);
}

struct held_tie {
    struct membership *membership;
    uint64_t known_version;
};

static bool has_news(struct http_request *request)
{
    const struct held_tie *held = request->state;
    AUTO_ARENA struct arena arena = {0};
    return membership_reply(held->membership, &arena)->version != held->known_version;
}

bool membership_serve_attach(struct membership *membership, struct http_request *request,
                             struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const Attach *greeting = protocol_read_body(OUR_TYPE(attach), request, &arena, err);
    if (!greeting)
        return false;
    Welcome *welcome = NULL;
    if (membership->attachment.connection != request->connection && !request->was_held) {
        if (!(welcome = membership_attach(membership, greeting, NULL, NULL, &arena, err)))
            return false;
        membership->attachment.on_close = on_run_gone;
        http_own_connection(request, &membership->attachment);
    } else if (!request->was_held) {
        struct held_tie *held = request->state = arena_alloc(&request->arena, sizeof *held);
        *held = (struct held_tie){membership, greeting->known_version};
        bool is_waiting = workload_is_waiting(&membership->workload);
        if (!has_news(request))
            return http_hold(request, &membership->attachments,
                             is_waiting ? WAITING_UPDATE_INTERVAL : 0, has_news, err);
    }
    ReportReply *reply = membership_reply(membership, &arena);
    reply->welcome = welcome;
    membership_add_waiting_for(membership, reply);
    struct buf out = {0};
    message_pack(&out, reply);
    return http_reply(request, 200, TYPE_PROTOBUF, &out);
}
