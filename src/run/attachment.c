#include "run/attachment.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "io/process/own_environment.h"
#include "roster/membership/wire.h"

#define RETRY_PAUSE (100 * MILLISECOND)
#define ANSWER_TIME (5 * SECOND)

struct attachment {
    struct attachment_parts parts;
    struct attachment_state state;
    struct client *tie, *reports; /* NULL for an embedded sidecar */
    struct timer turn, chief_patience;
    char *env;
    bool is_urgent, is_heard;
    uint64_t evidence_revision, setups_revision, reply_version;
    /* These number the reports. A diagnosis counts only from the one that is `awaited` on. */
    uint64_t sequence, sent, stored, replied, awaited;
};

static Report report_of(struct attachment *attachment)
{
    struct attachment_state *state = &attachment->state;
    Report report = ROLLCALL__V1__REPORT__INIT;
    report.command = &state->command;
    report.outcome = state->outcome.message;
    report.progress = state->progress.message;
    report.evidence = state->evidence.message;
    if (report.evidence)
        report.evidence->sent_ns = clock_wall();
    report.evidence_revision = attachment->evidence_revision;
    report.setups = state->setups.message;
    report.setups_revision = attachment->setups_revision;
    report.is_urgent = attachment->is_urgent;
    report.sequence = attachment->sequence;
    attachment->is_urgent = false;
    return report;
}

static Attach greeting_of(struct attachment *attachment, Report *report)
{
    Attach greeting = ROLLCALL__V1__ATTACH__INIT;
    greeting.report = report;
    greeting.pid = attachment->parts.pid;
    greeting.env = attachment->env;
    SET_TEXT(&greeting, env_targets, attachment->parts.env_targets);
    return greeting;
}

static void note_change(struct attachment *attachment)
{
    attachment->sequence++;
    timer_start(&attachment->turn, 0);
}

static void take_grant(struct attachment *attachment, const Grant *grant)
{
    struct attachment_state *state = &attachment->state;
    if (!grant || grant->command != state->command.id)
        return;
    if (grant->ticket && grant->ticket != state->command.ticket &&
        (grant->is_released || !state->command.has_started)) {
        state->command.ticket = grant->ticket;
        note_change(attachment);
    }
    state->is_released |= grant->is_released;
}

/* The pod may end as soon as we do, so the outcome must be on the disk and with the chief. */
static void review_outcome(struct attachment *attachment)
{
    struct attachment_state *state = &attachment->state;
    if (!state->outcome.message || attachment->stored < attachment->awaited ||
        attachment->replied < attachment->awaited)
        return;
    if (!state->is_outcome_taken)
        timer_start(&attachment->chief_patience, CHIEF_PATIENCE);
    state->is_outcome_taken = true;
    state->is_reported |= attachment->is_heard;
}

static void take_reply(struct attachment *attachment, const ReportReply *reply)
{
    struct attachment_state *state = &attachment->state;
    attachment->state.is_attached = true;
    attachment->reply_version = reply->version;
    if (!state->welcome.message)
        kept_set(&state->welcome, reply->welcome);
    if (!state->cannot_wait)
        replace_text(&state->cannot_wait, TEXT_OR_NULL(reply, cannot_wait));
    replace_text(&state->waiting_for, TEXT_OR_NULL(reply, waiting_for));
    take_grant(attachment, reply->grant);
    state->lacks_secret = reply->lacks_secret;
    if (reply->grant && reply->grant->command == state->command.id)
        kept_set(&state->restart, reply->restart);
    if (!attachment->awaited || reply->sequence < attachment->awaited)
        return;
    kept_set(&state->diagnosis, reply->diagnosis);
    replace_text(&state->chief_error, TEXT_OR_NULL(reply, chief_error));
    replace_text(&state->cost, reply->cost);
    attachment->is_heard = reply->is_heard;
    attachment->replied = reply->sequence;
    review_outcome(attachment);
}

static void give_up_on_chief(void *context)
{
    struct attachment *attachment = context;
    struct attachment_state *state = &attachment->state;
    if (!state->is_reported && !state->chief_error && attachment_member(state) > 0)
        replace_text(&state->chief_error, CHIEF_HAS_NOT_ANSWERED);
    state->is_reported = true;
    attachment->parts.on_change(attachment->parts.context);
}

/* A sidecar in our own process */

static void wake(void *attachment)
{
    timer_start_by(&((struct attachment *)attachment)->turn, 0);
}

static void call_sidecar(struct attachment *attachment)
{
    struct membership *membership = attachment->parts.embedded;
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    Welcome *welcome = NULL;
    if (attachment->stored != attachment->sequence) {
        Report report = report_of(attachment);
        Attach greeting = greeting_of(attachment, message_copy(&report, &arena));
        if (attachment->state.is_attached)
            membership_take_report(membership, greeting.report, &ignored);
        else
            welcome = membership_attach(membership, &greeting, wake, attachment, &arena, &ignored);
        attachment->stored = report.sequence;
    }
    ReportReply *reply = membership_reply(membership, &arena);
    reply->welcome = welcome;
    membership_add_waiting_for(membership, reply);
    if (HAS(reply, waiting_for))
        timer_start_by(&attachment->turn, WAITING_UPDATE_INTERVAL);
    take_reply(attachment, reply);
    attachment->parts.on_change(attachment->parts.context);
}

/* A sidecar elsewhere */

/* Returns whether it is worth trying again. */
static bool note_trouble(struct attachment *attachment, const struct client_answer *answer)
{
    free(attachment->state.waiting_for);
    attachment->state.waiting_for = xasprintf(
        "%s the sidecar at %s: %s", answer->status ? "refused by" : "cannot reach",
        attachment->parts.remote->url, answer->reason ? answer->reason : "its answer is no reply");
    /* A sidecar that has another `run` will be free when that one ends. */
    return !answer->status || answer->status >= 500 || answer->status == ERR_CONFLICT;
}

static void post(struct attachment *attachment, struct client *client, const void *message,
                 struct client_request request, client_callback *on_answer)
{
    AUTO_BUF struct buf body = {0};
    message_pack(&body, message);
    request.body = body.data;
    request.protobuf_size = body.size;
    remote_send(attachment->parts.remote, client, request, on_answer, attachment);
}

static void on_tie_answer(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    struct attachment_state *state = &attachment->state;
    AUTO_ARENA struct arena arena = {0};
    const ReportReply *reply = protocol_unpack(OUR_TYPE(report_reply), answer, &arena);
    if (reply && reply->version && (reply->welcome || attachment->state.is_attached)) {
        take_reply(attachment, reply);
        timer_start(&attachment->turn, 0);
    } else {
        attachment->state.is_attached = false;
        client_disconnect(attachment->tie);
        if (!note_trouble(attachment, answer) && !state->welcome.message)
            replace_text(&state->cannot_wait, state->waiting_for);
        else if (!state->is_reported || state->command.may_restart)
            timer_start(&attachment->turn, RETRY_PAUSE);
    }
    attachment->parts.on_change(attachment->parts.context);
}

static void on_report_answer(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    bool tries_again = answer->reason && note_trouble(attachment, answer);
    if (!tries_again)
        attachment->stored = attachment->sent;
    if (answer->reason && !tries_again)
        attachment->state.is_reported = attachment->state.outcome.message;
    timer_start(&attachment->turn, tries_again ? RETRY_PAUSE : 0);
    review_outcome(attachment);
    attachment->parts.on_change(attachment->parts.context);
}

static void send_to_sidecar(struct attachment *attachment)
{
    if (!client_is_busy(attachment->tie)) {
        Attach greeting = ROLLCALL__V1__ATTACH__INIT;
        Report report;
        greeting.known_version = attachment->reply_version;
        if (!attachment->state.is_attached) {
            report = report_of(attachment);
            greeting = greeting_of(attachment, &report);
        }
        /* It has no time limit: giving up would close the connection, which says that we died. */
        post(attachment, attachment->tie, &greeting,
             (struct client_request){.path = "/v1/task/attach"}, on_tie_answer);
    }
    if (attachment->state.is_attached && !client_is_busy(attachment->reports) &&
        attachment->stored != attachment->sequence) {
        Report report = report_of(attachment);
        attachment->sent = report.sequence;
        post(attachment, attachment->reports, &report,
             (struct client_request){.path = "/v1/task/report", .timeout = ANSWER_TIME},
             on_report_answer);
    }
}

static void take_turn(void *context)
{
    struct attachment *attachment = context;
    if (attachment->parts.embedded)
        call_sidecar(attachment);
    else
        send_to_sidecar(attachment);
}

struct attachment *attachment_new(const struct attachment_parts *parts)
{
    struct remote *remote = parts->remote;
    struct attachment *attachment = xcalloc(1, sizeof *attachment);
    attachment->parts = *parts;
    attachment->state.command = parts->command;
    json_auto_t *env = process_own_environment();
    struct buf text = {0};
    json_out_value(&text, env);
    attachment->env = buf_take(&text);
    if (!parts->embedded) {
        attachment->tie = client_new(remote->resolver, remote->at.host, remote->at.port);
        attachment->reports = client_new(remote->resolver, remote->at.host, remote->at.port);
    }
    timer_init(&attachment->turn, remote->loop, take_turn, attachment);
    timer_init(&attachment->chief_patience, remote->loop, give_up_on_chief, attachment);
    note_change(attachment);
    return attachment;
}

static void forget_command(struct attachment_state *state)
{
    struct kept *all[] = {&state->evidence, &state->progress, &state->outcome, &state->diagnosis,
                          &state->restart};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        kept_set(all[i], NULL);
    replace_text(&state->cost, NULL);
    state->is_released = state->is_outcome_taken = state->is_reported = false;
}

void attachment_begin_command(struct attachment *attachment, Command command)
{
    forget_command(&attachment->state);
    attachment->state.command = command;
    attachment->awaited = 0;
    attachment->is_heard = false;
    timer_stop(&attachment->chief_patience);
    note_change(attachment);
}

void attachment_set_may_restart(struct attachment *attachment, bool may_restart)
{
    if (attachment->state.command.may_restart == may_restart)
        return;
    attachment->state.command.may_restart = may_restart;
    note_change(attachment);
}

void attachment_free(struct attachment *attachment)
{
    struct attachment_state *state = &attachment->state;
    if (attachment->parts.embedded) {
        membership_detach(attachment->parts.embedded);
    } else {
        client_free(attachment->tie);
        client_free(attachment->reports);
    }
    timer_free(&attachment->turn);
    timer_free(&attachment->chief_patience);
    forget_command(state);
    kept_set(&state->welcome, NULL);
    kept_set(&state->setups, NULL);
    free(state->cannot_wait);
    free(state->waiting_for);
    free(state->chief_error);
    free(attachment->env);
    free(attachment);
}

const struct attachment_state *attachment_state(const struct attachment *attachment)
{
    return &attachment->state;
}

long attachment_member(const struct attachment_state *state)
{
    const Welcome *welcome = state->welcome.message;
    return welcome && HAS(welcome, member) ? (long)welcome->member : -1;
}

static void await_diagnosis(struct attachment *attachment)
{
    note_change(attachment);
    attachment->awaited = attachment->sequence;
    kept_set(&attachment->state.diagnosis, NULL);
}

void attachment_note_start(struct attachment *attachment)
{
    struct attachment_state *state = &attachment->state;
    /* A ticket on a command that has started is proof that the barrier opened. */
    if (!state->is_released && !state->command.has_started)
        state->command.ticket = 0;
    state->command.has_started = true;
    await_diagnosis(attachment);
}

void attachment_set_evidence(struct attachment *attachment, const Evidence *evidence,
                             bool is_urgent)
{
    kept_set(&attachment->state.evidence, evidence);
    attachment->evidence_revision++;
    attachment->is_urgent |= is_urgent;
    note_change(attachment);
}

void attachment_set_progress(struct attachment *attachment, const ProgressReport *progress)
{
    kept_set(&attachment->state.progress, progress);
    note_change(attachment);
}

void attachment_set_setups(void *context, const Setups *setups)
{
    struct attachment *attachment = context;
    if (messages_equal(attachment->state.setups.message, setups))
        return;
    kept_set(&attachment->state.setups, setups);
    attachment->setups_revision++;
    attachment->is_urgent = true;
    note_change(attachment);
}

void attachment_set_outcome(struct attachment *attachment, struct exit_status status,
                            const char *detail)
{
    struct attachment_state *state = &attachment->state;
    Outcome outcome = ROLLCALL__V1__OUTCOME__INIT;
    SET_EXIT_STATUS(&outcome, status);
    SET_TEXT(&outcome, detail, detail);
    kept_set(&state->outcome, &outcome);
    /* No sidecar needs to hear of a command that none knows of. */
    state->is_reported =
        !state->welcome.message && !state->command.ticket && !attachment->parts.embedded;
    await_diagnosis(attachment);
}
