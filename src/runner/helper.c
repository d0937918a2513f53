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
#include "loop/loop.h"
#include "process/termination_log.h"
#include "runner/attachment.h"

#define LEAST_REPORT_TIME (3 * SECOND)
#define HURRIED_REPORT_TIME (500 * MILLISECOND)
/* A healthy job's ranks arrive within this time, and its log is spared the reminder. */
#define REMINDER_INTERVAL (5 * SECOND)

enum { TAIL_BYTES = 3000 };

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

    struct timer reminder, deadline;
    char *last_reminder;
    struct buf detail;
    bool has_reported, is_stopping;
};

static void wake_runner(const struct helper *helper)
{
    eventfd_write(helper->channel.runner_event, 1);
}

static void add_variable(struct buf *list, const char *name, const char *value)
{
    buf_printf(list, "%s=%s", name, value);
    buf_putc(list, '\0');
}

static void publish_variables(struct helper *helper, json_t *launch_variables)
{
    AUTO_BUF struct buf list = {0};
    const char *name, *token = token_current(&helper->remote.token);
    json_t *value;
    add_variable(&list, "ROLLCALL_URL", helper->remote.url);
    if (token)
        add_variable(&list, "ROLLCALL_TOKEN", token);
    json_object_foreach (launch_variables, name, value) {
        const char *present = getenv(name);
        /* A Service named "master" makes MASTER_PORT a link, which is not the launcher's doing. */
        if (json_in_text(value) && (!present || !*present || text_after(present, "tcp://")))
            add_variable(&list, name, json_in_text(value));
    }
    if (list.size < sizeof helper->shared->variables)
        memcpy(helper->shared->variables, buf_text(&list), list.size + 1);
    helper->shared->has_variables = true;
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

static void follow_barrier(struct helper *helper, const struct attachment_state *state)
{
    struct shared *shared = helper->shared;
    shared->ticket = state->command.ticket;
    if (shared->may_start || shared->command_pid)
        return;
    snprintf(shared->waiting_for, sizeof shared->waiting_for, "%s",
             state->waiting_for ? state->waiting_for : "the sidecar has not answered");
    if (!shared->is_attached && (state->was_attached || state->cannot_wait)) {
        publish_variables(helper, state->variables);
        if (state->cannot_wait)
            print_error("warning: starting at once, %s: %s", helper->whereabouts,
                        state->cannot_wait);
        else
            print_error("%s, %s", state->placement ? state->placement : "waiting",
                        helper->whereabouts);
        shared->is_attached = true;
    }
    shared->may_start = state->is_released || state->cannot_wait;
    if (helper->config->is_verbose)
        remind(helper);
    wake_runner(helper);
}

static void write_last_words(struct helper *helper, const struct attachment_state *state,
                             struct buf *out)
{
    const char *first = json_in_text(json_object_get(state->exit_reply, "explanation"));
    const char *chief_error = json_in_text(json_object_get(state->exit_reply, "chief_error"));
    int code = helper->shared->exit_code;
    if (first)
        buf_printf(out, "first failure: %s", first);
    else if (code && *helper->shared->why_not_started)
        buf_printf(out, "exit code %d: %s", code, helper->shared->why_not_started);
    else if (code)
        buf_printf(out, "the command ended with exit code %d", code);
    if (code && chief_error && !first && !strstr(buf_text(out), chief_error))
        buf_printf(out, "\nanother rank may have failed first: %s", chief_error);
    if (out->size)
        termination_log_write(buf_text(out));
    if (state->was_attached && !state->exit_reply)
        buf_printf(out, "\ncould not report how the command ended: %s",
                   state->waiting_for ? state->waiting_for : "no answer");
}

static void leave_loop(void *context)
{
    const struct helper *helper = context;
    event_base_loopbreak(helper->loop);
}

static void finish_reporting(void *context)
{
    struct helper *helper = context;
    if (helper->is_stopping) {
        leave_loop(helper);
        return;
    }
    helper->is_stopping = true;
    AUTO_BUF struct buf words = {0};
    write_last_words(helper, attachment_state(helper->attachment), &words);
    snprintf(helper->shared->last_words, sizeof helper->shared->last_words, "%s", buf_text(&words));
    helper->shared->has_last_words = true;
    wake_runner(helper);

    timer_stop(&helper->deadline);
    if (helper->sidecar && !helper->shared->is_hurried)
        helper->config->embedded.stop(helper->sidecar, leave_loop, helper);
    else
        leave_loop(helper);
}

static void on_attachment_change(void *context)
{
    struct helper *helper = context;
    const struct attachment_state *state = attachment_state(helper->attachment);
    if (!helper->has_reported)
        follow_barrier(helper, state);
    else if (state->is_reported && !helper->is_stopping)
        finish_reporting(helper);
}

static void add_tail(const struct output_ring *ring, struct buf *out)
{
    uint64_t position = ring->written > TAIL_BYTES ? ring->written - TAIL_BYTES : 0;
    bool was_cut = position;
    AUTO_BUF struct buf tail = {0};
    output_ring_read(ring, &position, TAIL_BYTES, &tail);
    const char *newline = was_cut && tail.size ? memchr(tail.data, '\n', tail.size - 1) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - tail.data) : 0;
    buf_add_utf8(out, buf_text(&tail) + start, tail.size - start);
}

static void report(struct helper *helper)
{
    struct shared *shared = helper->shared;
    helper->has_reported = shared->has_seen_end = true;
    wake_runner(helper);
    buf_puts(&helper->detail, shared->why_not_started);
    add_tail(&shared->rings[STREAM_STDERR], &helper->detail);
    attachment_report(helper->attachment, (struct exit_status){shared->exit_code, shared->signal},
                      shared->exit_code && helper->detail.size ? buf_text(&helper->detail) : NULL);
    uint64_t linger = helper->config->linger;
    timer_start(&helper->deadline, linger > LEAST_REPORT_TIME ? linger : LEAST_REPORT_TIME);
    on_attachment_change(helper);
}

static void on_runner_event(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct helper *helper = context;
    const struct shared *shared = helper->shared;
    eventfd_read(fd, &(eventfd_t){0});
    if (shared->command_pid)
        attachment_note_start(helper->attachment);
    if (shared->has_ended && !helper->has_reported)
        report(helper);
    if (shared->is_hurried)
        timer_start_by(&helper->deadline, helper->is_stopping ? 0 : HURRIED_REPORT_TIME);
}

static bool find_sidecar(struct helper *helper, struct error *err)
{
    struct remote_config remote = helper->config->remote;
    const struct embedded_sidecar *embedded = &helper->config->embedded;
    if (remote.url) {
        helper->whereabouts = arena_printf(&helper->arena, "attached to %s", remote.url);
        return remote_open_on(&helper->remote, helper->loop, remote, err);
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
    if (!shared->has_variables)
        publish_variables(helper, NULL);
    Command command = ROLLCALL__V1__COMMAND__INIT;
    command.id = shared->command_id;
    command.ticket = shared->ticket;
    for (char *const *word = helper->config->words; *word; word++)
        command.line = command.line * 31 + text_hash(*word, strlen(*word));
    command.has_started = shared->command_pid || shared->may_start;
    helper->attachment =
        attachment_new(&helper->remote, command, shared->runner_pid, on_attachment_change, helper);
    timer_init(&helper->deadline, helper->loop, finish_reporting, helper);
    timer_init(&helper->reminder, helper->loop, remind, helper);
    timer_start(&helper->reminder, REMINDER_INTERVAL);
    struct event *runner = must(event_new(helper->loop, helper->channel.helper_event,
                                          EV_READ | EV_PERSIST, on_runner_event, helper));
    event_add(runner, NULL);
    event_active(runner, EV_READ, 0);
    event_base_dispatch(helper->loop);

    event_free(runner);
    timer_free(&helper->deadline);
    timer_free(&helper->reminder);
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
    buf_free(&helper.detail);
    free(helper.last_reminder);
    arena_free(&helper.arena);
    return has_started ? EXIT_SUCCESS : error_exit_status(&err);
}
