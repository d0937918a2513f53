#include "run/attachment.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/json_out.h"
#include "base/text.h"
#include "diagnosis/evidence.h"
#include "io/process/own_environment.h"

#define ATTACH_PATH "/v1/task/attach"
#define RETRY_PAUSE (100 * MILLISECOND)
#define ANSWER_TIME (5 * SECOND)

struct attachment {
    struct attachment_state state;
    struct remote *remote;
    struct client *tie;
    struct client *errands; /* for evidence, progress and the report */
    struct timer retry;
    json_t *env;
    const char *env_targets;
    int pid;
    bool is_attached;
    char *report;
    struct kept evidence;
    bool is_evidence_unsent, is_evidence_urgent;
    PrintedProgress printed;
    bool is_printed_unsent;
    void (*on_change)(void *context);
    void *context;
};

static void run_errand(struct attachment *attachment);

static void set_trouble(struct attachment *attachment, const struct client_answer *answer)
{
    free(attachment->state.waiting_for);
    attachment->state.waiting_for =
        xasprintf("%s the sidecar at %s: %s", answer->status ? "refused by" : "cannot reach",
                  attachment->remote->url, answer->reason);
}

static bool is_refusal(const struct client_answer *answer)
{
    return answer->reason && answer->status && answer->status < 500;
}

static void on_report_sent(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    struct attachment_state *state = &attachment->state;
    struct error ignored;
    if (answer->reason)
        set_trouble(attachment, answer);
    else
        state->exit_reply = json_in_parse(answer->body, answer->size, &ignored);
    if (answer->reason && !is_refusal(answer))
        timer_start(&attachment->retry, RETRY_PAUSE);
    else
        state->is_reported = true;
    attachment->on_change(attachment->context);
}

static void on_evidence_sent(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    if (answer->reason && !is_refusal(answer)) {
        attachment->is_evidence_unsent = true;
        timer_start(&attachment->retry, RETRY_PAUSE);
    } else {
        run_errand(attachment);
    }
}

static void send_evidence(struct attachment *attachment)
{
    Evidence *evidence = attachment->evidence.message;
    evidence->sent_ns = clock_wall();
    AUTO_BUF struct buf body = {0};
    protocol_write(&body, evidence);
    struct client_request request = {
        .path = attachment->is_evidence_urgent ? "/v1/task/evidence?urgent=1" : "/v1/task/evidence",
        .body = buf_text(&body),
        .timeout = ANSWER_TIME};
    attachment->is_evidence_unsent = attachment->is_evidence_urgent = false;
    remote_send(attachment->remote, attachment->errands, request, on_evidence_sent, attachment);
}

static void on_printed_sent(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    if (answer->reason && !is_refusal(answer)) {
        attachment->is_printed_unsent = true;
        timer_start(&attachment->retry, RETRY_PAUSE);
    } else {
        run_errand(attachment);
    }
}

static void send_printed(struct attachment *attachment)
{
    AUTO_BUF struct buf body = {0};
    protocol_write(&body, &attachment->printed);
    struct client_request request = {
        .path = "/v1/task/printed", .body = buf_text(&body), .timeout = ANSWER_TIME};
    attachment->is_printed_unsent = false;
    remote_send(attachment->remote, attachment->errands, request, on_printed_sent, attachment);
}

/* A sidecar that has restarted may know its rank only from our environment, so this waits for that.
 */
static void run_errand(struct attachment *attachment)
{
    if (!attachment->is_attached || client_is_busy(attachment->errands))
        return;
    struct client_request report = {
        .path = "/v1/task/exit", .body = attachment->report, .timeout = ANSWER_TIME};
    if (attachment->is_evidence_unsent)
        send_evidence(attachment);
    else if (attachment->is_printed_unsent)
        send_printed(attachment);
    else if (attachment->report && !attachment->state.is_reported)
        remote_send(attachment->remote, attachment->errands, report, on_report_sent, attachment);
}

static void take_grant(struct attachment *attachment, const json_t *reply)
{
    struct attachment_state *state = &attachment->state;
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    const Grant *grant =
        protocol_read(OUR_TYPE(grant), json_in_get(reply, "grant"), &arena, &ignored);
    if (!grant || grant->command != state->command.id)
        return;
    replace_text(&state->waiting_for, json_in_text(json_in_get(reply, "waiting_for")));
    if (grant->ticket && (grant->is_released || !state->command.has_started))
        state->command.ticket = grant->ticket;
    state->is_released |= grant->is_released;
}

static void take_first_reply(struct attachment *attachment, json_t *reply)
{
    struct attachment_state *state = &attachment->state;
    attachment->is_attached = true;
    attachment->is_evidence_unsent = attachment->evidence.message;
    attachment->is_printed_unsent = attachment->printed.stamp;
    if (state->was_attached)
        return;
    state->was_attached = true;
    int64_t member;
    state->member = json_in_int(json_in_get(reply, "member"), 0, INT32_MAX, &member) ? member : -1;
    state->variables = json_incref(json_in_get(reply, "variables"));
    state->warnings = json_incref(json_in_get(reply, "warnings"));
    replace_text(&state->placement, json_in_text(json_in_get(reply, "placement")));
}

static void on_tie_answer(void *context, const struct client_answer *answer);

static void send_on_tie(struct attachment *attachment)
{
    AUTO_BUF struct buf body = {0};
    json_out_open(&body, '{');
    json_out_key(&body, "command");
    protocol_write(&body, &attachment->state.command);
    if (!attachment->is_attached) {
        json_put_int(&body, "pid", attachment->pid);
        json_put_text(&body, "env_targets", attachment->env_targets);
        json_out_key(&body, "env");
        json_out_value(&body, attachment->env);
    }
    buf_putc(&body, '}');
    /* It has no time limit: giving up would close the connection, which says that we are dead. */
    struct client_request request = {.path = ATTACH_PATH, .body = buf_text(&body)};
    remote_send(attachment->remote, attachment->tie, request, on_tie_answer, attachment);
}

static void on_tie_broken(struct attachment *attachment, const struct client_answer *answer)
{
    struct attachment_state *state = &attachment->state;
    attachment->is_attached = false;
    client_disconnect(attachment->tie);
    set_trouble(attachment, answer);
    /* A sidecar that has another `run` will be free when that one ends. */
    if (is_refusal(answer) && answer->status != ERR_CONFLICT && !state->was_attached)
        replace_text(&state->cannot_wait, state->waiting_for);
    else if (!state->is_reported)
        timer_start(&attachment->retry, RETRY_PAUSE);
}

static void on_tie_answer(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    struct attachment_state *state = &attachment->state;
    if (answer->reason) {
        on_tie_broken(attachment, answer);
        attachment->on_change(attachment->context);
        return;
    }
    struct error ignored;
    json_auto_t *reply = json_in_parse(answer->body, answer->size, &ignored);
    if (!attachment->is_attached)
        take_first_reply(attachment, reply);
    if (!state->cannot_wait)
        state->cannot_wait = xstrdup(json_in_text(json_in_get(reply, "cannot_wait")));
    take_grant(attachment, reply);
    /* The command is about to start. Saying so now spares a round that would say nothing. */
    if (state->is_released || state->cannot_wait)
        state->command.has_started |= !attachment->report;
    send_on_tie(attachment);
    run_errand(attachment);
    attachment->on_change(attachment->context);
}

static void on_retry(void *context)
{
    struct attachment *attachment = context;
    if (!client_is_busy(attachment->tie))
        send_on_tie(attachment);
    run_errand(attachment);
}

struct attachment *attachment_new(struct remote *remote, Command command, int pid,
                                  const char *env_targets, void (*on_change)(void *), void *context)
{
    struct attachment *attachment = xmalloc(sizeof *attachment);
    *attachment = (struct attachment){
        .state = {.command = command, .member = -1},
        .remote = remote,
        .tie = client_new(remote->resolver, remote->at.host, remote->at.port),
        .errands = client_new(remote->resolver, remote->at.host, remote->at.port),
        .env = process_own_environment(),
        .env_targets = env_targets,
        .pid = pid,
        .on_change = on_change,
        .context = context};
    timer_init(&attachment->retry, remote->loop, on_retry, attachment);
    send_on_tie(attachment);
    return attachment;
}

void attachment_free(struct attachment *attachment)
{
    if (!attachment)
        return;
    client_free(attachment->tie);
    client_free(attachment->errands);
    timer_free(&attachment->retry);
    json_decref(attachment->env);
    json_decref(attachment->state.variables);
    json_decref(attachment->state.warnings);
    json_decref(attachment->state.exit_reply);
    free(attachment->state.placement);
    free(attachment->state.cannot_wait);
    free(attachment->state.waiting_for);
    free(attachment->report);
    kept_set(&attachment->evidence, NULL);
    free(attachment);
}

const struct attachment_state *attachment_state(const struct attachment *attachment)
{
    return &attachment->state;
}

void attachment_note_start(struct attachment *attachment)
{
    struct attachment_state *state = &attachment->state;
    /* A ticket on a command that has started is proof that the barrier opened. */
    if (!state->is_released && !state->command.has_started)
        state->command.ticket = 0;
    state->command.has_started = true;
}

void attachment_send_evidence(struct attachment *attachment, const Evidence *evidence,
                              bool is_urgent)
{
    kept_set(&attachment->evidence, evidence);
    attachment->is_evidence_unsent = true;
    attachment->is_evidence_urgent |= is_urgent;
    run_errand(attachment);
}

void attachment_send_printed(struct attachment *attachment, const PrintedProgress *printed)
{
    attachment->printed = *printed;
    attachment->is_printed_unsent = true;
    run_errand(attachment);
}

const Evidence *attachment_evidence(const struct attachment *attachment)
{
    return attachment->evidence.message;
}

void attachment_report(struct attachment *attachment, struct exit_status status, const char *detail)
{
    struct buf body = {0};
    json_out_open(&body, '{');
    json_put_int(&body, "code", status.exit_code);
    json_put_int_if(&body, "signal", status.signal, status.signal);
    json_put_text(&body, "detail", detail);
    buf_putc(&body, '}');
    attachment->report = buf_take(&body);
    /* No sidecar needs to hear of a command that none knows of. */
    attachment->state.is_reported =
        !attachment->state.was_attached && !attachment->state.command.ticket;
    run_errand(attachment);
}
