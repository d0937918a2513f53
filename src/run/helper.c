#include "helper.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/log.h"
#include "base/text.h"
#include "io/loop/loop.h"
#include "io/process/cgroup.h"
#include "last_words.h"
#include "launch_variables.h"
#include "restart.h"
#include "run/exports.h"
#include "runs/storage/report.h"
#include "stall_notice.h"
#include "watcher.h"

#define LEAST_REPORT_TIME (3 * SECOND)
#define FIRST_ANSWER_TIME SECOND
#define SIGNAL_DELAY (100 * MILLISECOND)
#define HURRIED_REPORT_TIME (500 * MILLISECOND)
/* A healthy job's ranks arrive within this time, and its log is spared the reminder. */
#define REMINDER_INTERVAL (5 * SECOND)

#define RESTART_REVIEW (100 * MILLISECOND)

struct helper {
    const struct runner_config *config;
    struct shared_channel channel;
    struct shared *shared;
    struct event_base *loop;
    struct arena arena;

    void *sidecar; /* NULL with --url */
    const char *whereabouts;
    struct remote remote;
    struct attachment *attachment;

    struct watcher *watcher;
    struct report *report;
    struct tracker *tracker; /* the watcher's, or NULL */
    struct stall_notice stall_notice;
    struct restart restart;

    struct timer reminder, failure_review, report_delay, restart_review, deadline;
    char *last_reminder;
    enum {
        FOLLOWING,
        ENDING,
        REPORTING,
        AWAITING_VERDICT,
        AWAITING_RESTART,
        RESTARTING,
        LINGERING
    } stage;
    bool has_stopped_command;
};

static void wake_runner(const struct helper *helper)
{
    eventfd_write(helper->channel.runner_event, 1);
}

static void publish_variables(struct helper *helper, json_t *from_sidecar)
{
    AUTO_BUF struct buf list = {0};
    const char *token = token_current(&helper->remote.token);
    launch_variables_put(&list, "ROLLCALL_URL", helper->remote.url);
    if (token)
        launch_variables_put(&list, "ROLLCALL_TOKEN", token);
    json_auto_t *variables =
        from_sidecar ? json_incref(from_sidecar) : launch_variables_detect(helper->config);
    launch_variables_add(&list, helper->config->env_targets ? variables : NULL);
    AUTO_BUF struct buf note = {0};
    exports_describe(&note, &list, helper->shared->runner_pid);
    launch_variables_put(&list, EXPORTS_VARIABLE, buf_text(&note));
    if (list.size < sizeof helper->shared->variables)
        memcpy(helper->shared->variables, buf_text(&list), list.size + 1);
    helper->shared->oom_kills_before = cgroup_read_memory().oom_kills;
    helper->shared->has_variables = true;
    wake_runner(helper);
}

static void remind(void *context)
{
    struct helper *helper = context;
    const char *waiting_for = attachment_state(helper->attachment)->waiting_for;
    if (helper->shared->may_start || helper->shared->command_pid || helper->shared->has_ended)
        return;
    if (waiting_for && !text_equal(waiting_for, helper->last_reminder))
        print_error("still waiting for roster: %s", waiting_for);
    replace_text(&helper->last_reminder, waiting_for);
    timer_start(&helper->reminder, REMINDER_INTERVAL);
}

static bool is_torchrun(char *const *words)
{
    for (size_t i = 0; words[i] && i < 3; i++)
        if (text_equal(basename(words[i]), "torchrun") ||
            text_equal(words[i], "torch.distributed.run"))
            return true;
    return false;
}

static void print_warnings(const struct helper *helper, const Welcome *welcome, json_t *variables)
{
    for (size_t i = 0; welcome && i < welcome->n_warnings; i++)
        print_error("warning: %s", welcome->warnings[i]);
    const char *local_rank = json_in_text(json_in_get(variables, "LOCAL_RANK"));
    const char *node = json_in_text(json_in_get(variables, "PET_NODE_RANK"));
    if (node && local_rank && !text_equal(local_rank, "0") && is_torchrun(helper->config->words))
        print_error("warning: local tasks 0 and %s each start a torchrun as node %s; start one "
                    "task on each node",
                    local_rank, node);
}

/* Says where this task stands, and gives the command what the sidecar knows. */
static void take_first_answer(struct helper *helper, const struct attachment_state *state)
{
    const Welcome *welcome = state->welcome.message;
    if (state->cannot_wait)
        print_error("warning: %s, %s: %s",
                    helper->config->wait_timeout ? "starting at once" : "watching this task alone",
                    helper->whereabouts, state->cannot_wait);
    else
        print_error("%s, %s", welcome->placement, helper->whereabouts);
    struct error ignored;
    json_auto_t *variables =
        welcome ? json_in_parse(welcome->variables, strlen(welcome->variables), &ignored) : NULL;
    print_warnings(helper, welcome, variables);
    publish_variables(helper, variables);
    helper->shared->is_attached = true;
}

/* With no barrier, the command starts as soon as it has its variables. */
static void start_without_sidecar(void *context)
{
    struct helper *helper = context;
    const char *trouble = attachment_state(helper->attachment)->waiting_for;
    if (helper->shared->has_variables || helper->shared->must_not_start)
        return;
    if (trouble)
        print_error("warning: starting anyway: %s", trouble);
    else
        print_error("warning: starting anyway: the sidecar at %s has not answered",
                    helper->remote.url);
    publish_variables(helper, NULL);
}

/* With these variables it would train alone, and write over the real job's checkpoints. */
static bool must_refuse(const struct helper *helper, const struct attachment_state *state)
{
    const struct runner_config *config = helper->config;
    const Welcome *welcome = state->welcome.message;
    return welcome && welcome->is_out_of_range && state->cannot_wait &&
           (config->env_targets || config->wait_timeout) && !config->starts_on_timeout;
}

static void follow_start(struct helper *helper, const struct attachment_state *state)
{
    struct shared *shared = helper->shared;
    bool has_barrier = helper->config->wait_timeout;
    shared->ticket = state->command.ticket;
    if (shared->may_start || shared->must_not_start || shared->command_pid ||
        (!has_barrier && shared->has_variables))
        return;
    const char *refusal =
        must_refuse(helper, state) ? state->cannot_wait : restart_why_called_off(&helper->restart);
    if (refusal) {
        snprintf(shared->waiting_for, sizeof shared->waiting_for, "%s", refusal);
        shared->must_not_start = true;
        wake_runner(helper);
        return;
    }
    snprintf(shared->waiting_for, sizeof shared->waiting_for, "%s",
             state->waiting_for ? state->waiting_for : "the sidecar has not answered");
    if (!shared->is_attached && (state->welcome.message || state->cannot_wait))
        take_first_answer(helper, state);
    else if (state->cannot_wait)
        print_error("warning: starting at once: %s", state->cannot_wait);
    if (!has_barrier) {
        start_without_sidecar(helper);
        return;
    }
    if (state->is_released || state->cannot_wait || state->lacks_secret) {
        shared->oom_kills_before = cgroup_read_memory().oom_kills;
        shared->may_start = true;
    }
    if (helper->config->is_verbose)
        remind(helper);
    wake_runner(helper);
}

static void leave_loop(void *context)
{
    const struct helper *helper = context;
    event_base_loopbreak(helper->loop);
}

static void hand_over_words(struct helper *helper, const char *remark)
{
    struct shared *shared = helper->shared;
    AUTO_BUF struct buf words = {0};
    shared->advised_code =
        last_words_write(&words, shared, attachment_state(helper->attachment), remark);
    snprintf(shared->last_words, sizeof shared->last_words, "%s", buf_text(&words));
    shared->has_last_words = true;
    timer_stop(&helper->restart_review);
    wake_runner(helper);
}

static void say_last_words(void *context)
{
    struct helper *helper = context;
    if (helper->stage == LINGERING) {
        leave_loop(helper);
        return;
    }
    helper->stage = LINGERING;
    AUTO_BUF struct buf remark = {0};
    restart_describe_refusal(&helper->restart, &remark);
    helper->shared->wants_restart = false;
    hand_over_words(helper, buf_text(&remark));

    timer_stop(&helper->deadline);
    if (helper->sidecar && !helper->shared->is_hurried)
        helper->config->embedded.stop(helper->sidecar, leave_loop, helper);
    else
        leave_loop(helper);
}

static void await_restart(void *context)
{
    struct helper *helper = context;
    struct shared *shared = helper->shared;
    if (helper->stage == LINGERING) {
        leave_loop(helper);
        return;
    }
    helper->stage = AWAITING_RESTART;
    shared->heartbeat++;
    enum restart_answer answer = restart_advance(&helper->restart);
    if (answer == RESTART_PENDING) {
        timer_stop(&helper->deadline);
        timer_start_by(&helper->restart_review, RESTART_REVIEW);
    } else if (answer == RESTART_NEVER) {
        say_last_words(helper);
    } else {
        AUTO_FREE char *remark = xasprintf("restarting the job (%u of %u)\n", shared->restarts + 1,
                                           helper->config->restarts);
        helper->stage = RESTARTING;
        shared->wants_restart = true;
        hand_over_words(helper, remark);
    }
}

static const Diagnosis *latest_diagnosis(void *context)
{
    const struct helper *helper = context;
    return attachment_state(helper->attachment)->diagnosis.message;
}

/* A rank that has failed waits for the verdict, since its log is where people will look for it. */
static bool has_last_words(struct helper *helper)
{
    const struct attachment_state *state = attachment_state(helper->attachment);
    const Diagnosis *diagnosis = latest_diagnosis(helper);
    if (!has_work_failed(helper->shared, state))
        return true;
    if (!diagnosis)
        return attachment_member(state) < 0;
    return diagnosis->state == DIAGNOSIS_STATE(STOPPED) ||
           (diagnosis_is_bad(diagnosis) && diagnosis->is_final);
}

static void stop_command(void *context)
{
    struct helper *helper = context;
    if (helper->stage != FOLLOWING || helper->has_stopped_command)
        return;
    helper->has_stopped_command = true;
    watcher_stop_command(helper->watcher, helper->config->kill_after);
}

static bool is_only_presumed(const Diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->n_others; i++)
        if (diagnosis->others[i]->exit_code)
            return false;
    return diagnosis->is_presumed;
}

/* A peer that cannot be heard may have lost only its rollcall, which our own ranks can show. */
static void review_failure(void *context)
{
    struct helper *helper = context;
    const Diagnosis *diagnosis = latest_diagnosis(helper);
    const struct tracker *tracker = helper->tracker;
    bool has_failed = diagnosis && diagnosis_is_bad(diagnosis) && diagnosis->is_final &&
                      !helper->shared->outside_signal && helper->config->stops_on_failure;
    if (has_failed && is_only_presumed(diagnosis) &&
        !(tracker && !tracker_is_own_world(tracker) &&
          tracker_stands_still(tracker, clock_steady(), helper->config->stall_after)))
        timer_start(&helper->failure_review, SECOND);
    else if (has_failed || helper->shared->stopped_ns)
        stop_command(helper);
}

static void follow_diagnosis(struct helper *helper)
{
    const Diagnosis *diagnosis = latest_diagnosis(helper);
    long member = attachment_member(attachment_state(helper->attachment));
    if (member >= 0)
        report_offer(helper->report, diagnosis, (size_t)member);
    if (helper->stage == AWAITING_RESTART ||
        (helper->stage == AWAITING_VERDICT && has_last_words(helper)))
        await_restart(helper);
    helper->stall_notice.member = member;
    helper->stall_notice.has_said_blind = attachment_state(helper->attachment)->lacks_secret;
    if (helper->stage != FOLLOWING || !diagnosis || helper->has_stopped_command)
        return;
    stall_notice_follow(&helper->stall_notice, helper->tracker);
    review_failure(helper);
}

static void on_attachment_change(void *context)
{
    struct helper *helper = context;
    const struct attachment_state *state = attachment_state(helper->attachment);
    restart_review(&helper->restart);
    watcher_describe_setup(helper->watcher, &helper->remote, helper->config->words);
    if (helper->stage == FOLLOWING)
        follow_start(helper, state);
    if (helper->stage == REPORTING && state->is_reported) {
        helper->stage = AWAITING_VERDICT;
        if (!state->is_outcome_taken)
            await_restart(helper);
        else if (!helper->shared->is_hurried)
            timer_start(&helper->deadline, LONGEST_VERDICT);
    }
    follow_diagnosis(helper);
}

static void report(void *context)
{
    struct helper *helper = context;
    struct shared *shared = helper->shared;
    /* The command's children may outlive it, and we were asked to end them all. */
    if (proc_watch_is_ending(watcher_procs(helper->watcher)) && !shared->is_hurried) {
        timer_start(&helper->report_delay, SIGNAL_DELAY);
        return;
    }
    helper->stage = REPORTING;
    watcher_finish(helper->watcher);
    AUTO_BUF struct buf detail = {0};
    buf_puts(&detail, shared->why_not_started);
    watcher_add_tail(helper->watcher, &detail);
    attachment_set_outcome(helper->attachment,
                           (struct exit_status){shared->exit_code, shared->signal},
                           shared->exit_code && detail.size ? buf_text(&detail) : NULL);
    uint64_t linger = helper->config->linger;
    timer_start_by(&helper->deadline, linger > LEAST_REPORT_TIME ? linger : LEAST_REPORT_TIME);
    on_attachment_change(helper);
}

static void note_end(struct helper *helper)
{
    struct shared *shared = helper->shared;
    helper->stage = ENDING;
    shared->has_seen_end = true;
    wake_runner(helper);
    /* A scheduler that signals every process may have reached the command before the runner. */
    bool may_be_signalled =
        (shared->signal == SIGTERM || shared->signal == SIGINT) && !shared->outside_signal;
    timer_start(&helper->report_delay, may_be_signalled ? SIGNAL_DELAY : 0);
}

static Command command_of(const struct helper *helper)
{
    const struct shared *shared = helper->shared;
    const struct runner_config *config = helper->config;
    Command command = ROLLCALL__V1__COMMAND__INIT;
    command.id = shared->command_id;
    command.ticket = shared->ticket;
    command.restarts = shared->restarts;
    command.stops_on_failure = config->stops_on_failure;
    for (char *const *word = config->words; *word; word++)
        command.line = command.line * 31 + text_hash(*word, strlen(*word));
    command.skips_barrier = !config->wait_timeout;
    command.has_started = shared->command_pid || shared->may_start || !config->wait_timeout;
    return command;
}

static void begin_watching(struct helper *helper)
{
    const struct runner_config *config = helper->config;
    helper->stage = FOLLOWING;
    helper->has_stopped_command = false;
    helper->watcher = watcher_new(helper->loop, helper->shared, helper->attachment);
    if (config->has_observer)
        helper->tracker = watcher_observe(helper->watcher, config->stall_after);
    if (config->asks_hardware)
        watcher_ask_hardware(helper->watcher, config->words[0], config->stall_after);
    helper->restart = (struct restart){config, helper->shared, helper->attachment, helper->watcher};
    restart_review(&helper->restart);
    stall_notice_reset(&helper->stall_notice);
    timer_start(&helper->reminder, config->wait_timeout ? REMINDER_INTERVAL : FIRST_ANSWER_TIME);
}

static void follow_next_command(struct helper *helper)
{
    struct timer *timers[] = {&helper->deadline, &helper->failure_review, &helper->report_delay,
                              &helper->restart_review};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timer_stop(timers[i]);
    watcher_free(helper->watcher);
    attachment_begin_command(helper->attachment, command_of(helper));
    begin_watching(helper);
}

static void on_runner_event(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct helper *helper = context;
    const struct shared *shared = helper->shared;
    eventfd_read(fd, &(eventfd_t){0});
    if (shared->command_id != attachment_state(helper->attachment)->command.id)
        follow_next_command(helper);
    restart_review(&helper->restart);
    bool has_just_started = shared->command_pid && !watcher_procs(helper->watcher);
    watcher_poll(helper->watcher);
    if (has_just_started && helper->stage == FOLLOWING)
        attachment_note_start(helper->attachment);
    if (shared->has_ended && helper->stage == FOLLOWING)
        note_end(helper);
    if (shared->is_hurried)
        timer_start_by(&helper->deadline, helper->stage == LINGERING ? 0 : HURRIED_REPORT_TIME);
}

static bool find_sidecar(struct helper *helper, struct error *err)
{
    struct remote_config remote = helper->config->remote;
    const struct embedded_sidecar *embedded = &helper->config->embedded;
    if (remote.url) {
        helper->whereabouts = arena_printf(&helper->arena, "attached to %s", remote.url);
        return remote_open_on(&helper->remote, helper->loop, remote, err) &&
               (!helper->remote.is_https ||
                fail(err, ERR_MALFORMED, "--url: run's sidecar is beside it, so expected http://"));
    }
    struct endpoint at;
    helper->sidecar =
        embedded->start(embedded->context, helper->loop, helper->shared->port, &at, err);
    if (!helper->sidecar)
        return false;
    helper->shared->port = at.port;
    AUTO_BUF struct buf address = {0}, url = {0};
    buf_add_endpoint(&address, at.host, at.port);
    buf_add_local_url(&url, &at);
    helper->whereabouts = arena_printf(&helper->arena, "listening on %s", buf_text(&address));
    remote.url = arena_strdup(&helper->arena, buf_text(&url));
    return remote_open_on(&helper->remote, helper->loop, remote, err);
}

static void serve_runner(struct helper *helper)
{
    struct shared *shared = helper->shared;
    const struct runner_config *config = helper->config;
    if (config->wait_timeout && !shared->has_variables)
        publish_variables(helper, NULL);
    helper->attachment = attachment_new(&(struct attachment_parts){
        .remote = &helper->remote,
        .embedded = helper->sidecar ? config->embedded.membership(helper->sidecar) : NULL,
        .command = command_of(helper),
        .pid = shared->runner_pid,
        .env_targets = config->env_targets,
        .on_change = on_attachment_change,
        .context = helper});
    timer_init(&helper->deadline, helper->loop, await_restart, helper);
    timer_init(&helper->restart_review, helper->loop, await_restart, helper);
    timer_init(&helper->failure_review, helper->loop, review_failure, helper);
    timer_init(&helper->report_delay, helper->loop, report, helper);
    helper->report = report_new(helper->loop, helper->config->report);
    stall_notice_init(&helper->stall_notice, helper->loop, helper->config->stop_stalled_after,
                      latest_diagnosis, stop_command, helper);
    timer_init(&helper->reminder, helper->loop,
               config->wait_timeout ? remind : start_without_sidecar, helper);
    begin_watching(helper);
    struct event *runner = must(event_new(helper->loop, helper->channel.helper_event,
                                          EV_READ | EV_PERSIST, on_runner_event, helper));
    event_add(runner, NULL);
    event_active(runner, EV_READ, 0);
    event_base_dispatch(helper->loop);

    event_free(runner);
    timer_free(&helper->deadline);
    timer_free(&helper->reminder);
    timer_free(&helper->failure_review);
    timer_free(&helper->report_delay);
    timer_free(&helper->restart_review);
    stall_notice_free(&helper->stall_notice);
    report_free(helper->report);
    watcher_free(helper->watcher);
    attachment_free(helper->attachment);
}

int helper_main(const struct runner_config *config, struct shared_channel channel,
                struct inheritance *inheritance)
{
    prctl(PR_SET_NAME, "rollcall-helper");
    standard_stream_release(STDOUT_FILENO);
    log_set_quiet(!config->is_verbose);
    struct helper helper = {
        .config = config, .channel = channel, .shared = channel.shared, .loop = loop_new()};
    struct error err;
    bool has_started = find_sidecar(&helper, &err);
    /* A flag may have named one of these, as /dev/stdin or /dev/fd/N. */
    standard_stream_release(STDIN_FILENO);
    inheritance_close_descriptors(inheritance);
    if (has_started)
        serve_runner(&helper);
    else if (!helper.shared->command_pid)
        print_error("%s", err.detail);

    remote_close(&helper.remote);
    if (helper.sidecar)
        config->embedded.free(helper.sidecar);
    event_base_free(helper.loop);
    free(helper.last_reminder);
    arena_free(&helper.arena);
    /* A secret that one node lacks is our own trouble, and no mistake in the flags. */
    return has_started                                ? EXIT_SUCCESS
           : text_equal(err.code, CODE_NO_TOKEN_FILE) ? EXIT_FAILURE
                                                      : error_exit_status(&err);
}
