/*
 * Attach to a sidecar, wait for the roster, run the command, report how it ended. Without --url the
 * sidecar is one of our own, on the same loop, and is spoken to over HTTP all the same.
 */
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "cli.h"
#include "process/child.h"
#include "runner/attachment.h"
#include "sidecar/sidecar.h"
#include "stderr_copy.h"

#define POLL_PAUSE (5 * MILLISECOND)
#define LEAST_REPORT_TIME SECOND

enum { EXIT_BY_SIGNAL = 128 };

struct runner {
    struct options *options;
    struct event_base *loop;
    struct sidecar *sidecar; /* NULL with --url */
    struct remote remote;
    struct attachment *attachment;
    struct inheritance inheritance;
    struct stderr_copy *stderr_copy; /* NULL without --capture-stderr */

    pid_t child; /* while it runs */
    bool has_ended;
    int code, signal;
    struct buf detail;
};

static void end_by_signal(struct runner *runner, int number)
{
    runner->has_ended = true;
    runner->signal = number;
    runner->code = EXIT_BY_SIGNAL + number;
}

static void end_with(struct runner *runner, int code, const char *reason)
{
    runner->has_ended = true;
    runner->code = code;
    buf_puts(&runner->detail, reason);
}

/* As PID 1 we are also the parent of every orphan. */
static void reap(struct runner *runner)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != runner->child)
            continue;
        runner->child = 0;
        if (WIFSIGNALED(status))
            end_by_signal(runner, WTERMSIG(status));
        else
            end_with(runner, WEXITSTATUS(status), "");
    }
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN; /* as by nohup */
}

static void on_signal(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct runner *runner = context;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        /* A key pressed at the terminal has signalled the whole group already. */
        bool came_to_both = info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
        if (number == SIGCHLD) {
            reap(runner);
        } else if (runner->child) {
            if (!came_to_both)
                kill(runner->child, number);
        } else if (number != SIGUSR1 && number != SIGUSR2 && !is_ignored(number)) {
            runner->remote.is_interrupted = true;
            if (!runner->has_ended) {
                end_by_signal(runner, number);
                buf_puts(&runner->detail, "stopped while waiting for the roster");
            }
        }
    }
}

static struct event *watch_signals(struct runner *runner)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct event *watch =
        must(event_new(runner->loop, signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
                       EV_READ | EV_PERSIST, on_signal, runner));
    event_add(watch, NULL);
    return watch;
}

static bool find_sidecar(struct runner *runner, struct error *err)
{
    struct options *options = runner->options;
    if (!options->url) {
        options->config.membership.is_embedded = true;
        runner->sidecar = sidecar_start(runner->loop, &options->config, err);
        if (!runner->sidecar)
            return false;
        options->url = sidecar_url(runner->sidecar, &options->arena);
    }
    return remote_open_on(&runner->remote, runner->loop, remote_config_of(options), err);
}

static void on_timeout(struct runner *runner, const char *reason)
{
    if (text_equal(runner->options->on_timeout, "start"))
        print_error("--wait-timeout ran out; starting anyway: %s", reason);
    else
        end_with(runner, EXIT_FAILURE,
                 arena_printf(&runner->options->arena, "--wait-timeout ran out: %s", reason));
}

static void ignore_change(UNUSED void *context)
{
}

static void await_roster(struct runner *runner)
{
    uint64_t began = clock_steady();
    Command command = ROLLCALL__V1__COMMAND__INIT;
    command.id = random_number() >> 11 | 1;
    runner->attachment = attachment_new(&runner->remote, command, getpid(), ignore_change, NULL);
    const struct attachment_state *state = attachment_state(runner->attachment);
    AUTO_FREE char *said = NULL;
    while (!state->is_released && !state->cannot_wait && !runner->has_ended) {
        uint64_t waited = clock_steady() - began;
        if (waited >= runner->options->wait_timeout && state->waiting_for) {
            on_timeout(runner, state->waiting_for);
            return;
        }
        if (waited > SECOND && state->waiting_for && !text_equal(said, state->waiting_for)) {
            replace_text(&said, state->waiting_for);
            print_error("still waiting for roster: %s", said);
        }
        remote_pause(&runner->remote, POLL_PAUSE);
    }
    if (state->cannot_wait)
        print_error("warning: starting at once: %s", state->cannot_wait);
}

static void set_variables(const struct runner *runner)
{
    const char *name;
    json_t *value;
    json_object_foreach (attachment_state(runner->attachment)->variables, name, value) {
        const char *present = getenv(name);
        /* A Service named "master" makes MASTER_PORT a link, which is not the launcher's doing. */
        if (json_in_text(value) && (!present || !*present || text_after(present, "tcp://")))
            setenv(name, json_in_text(value), true);
    }
    setenv("ROLLCALL_URL", runner->options->url, true);
}

static void run_command(struct runner *runner)
{
    set_variables(runner);
    attachment_note_start(runner->attachment);
    int stderr_fd = -1;
    if (runner->options->capture_stderr)
        runner->stderr_copy = stderr_copy_start(&stderr_fd);
    struct error err;
    pid_t pid = child_start((char *const *)runner->options->operands.items, &runner->inheritance,
                            stderr_fd, &err);
    close_pointee(&stderr_fd);
    if (pid < 0)
        end_with(runner, EXIT_FAILURE, err.detail);
    else
        runner->child = pid;
    while (!runner->has_ended)
        event_base_loop(runner->loop, EVLOOP_ONCE);
    if (runner->stderr_copy)
        stderr_copy_stop(runner->stderr_copy, &runner->detail);
}

/* Returns the sidecar's answer, or NULL. */
static const json_t *report(struct runner *runner, uint64_t deadline)
{
    const struct attachment_state *state = attachment_state(runner->attachment);
    runner->remote.is_interrupted = false;
    attachment_report(runner->attachment, (struct exit_status){runner->code, runner->signal},
                      runner->code && runner->detail.size ? buf_text(&runner->detail) : NULL);
    while (!state->is_reported && clock_steady() < deadline && !runner->remote.is_interrupted)
        remote_pause(&runner->remote, POLL_PAUSE);
    if (state->was_attached && !state->exit_reply)
        print_error("could not report how the command ended: %s",
                    state->waiting_for ? state->waiting_for : "no answer");
    return state->exit_reply;
}

static void explain(struct runner *runner, const json_t *answer)
{
    const char *first = json_in_text(json_object_get(answer, "explanation"));
    const char *chief_error = json_in_text(json_object_get(answer, "chief_error"));
    if (!first && !runner->code)
        return;
    AUTO_BUF struct buf text = {0};
    if (first)
        buf_printf(&text, "first failure: %s", first);
    else if (runner->detail.size)
        buf_printf(&text, "exit code %d: %s", runner->code, buf_text(&runner->detail));
    else
        buf_printf(&text, "the command ended with exit code %d", runner->code);
    if (chief_error && !first && !strstr(buf_text(&text), chief_error))
        buf_printf(&text, "\nanother rank may have failed first: %s", chief_error);
    print_last_words(buf_text(&text));
}

static void stop_waiting(void *context)
{
    struct remote *remote = context;
    remote->is_interrupted = true;
}

/* A signal cuts a chief's lingering short. */
static void stop_own_sidecar(struct runner *runner)
{
    runner->remote.is_interrupted = false;
    sidecar_stop(runner->sidecar, stop_waiting, &runner->remote);
    while (!runner->remote.is_interrupted)
        event_base_loop(runner->loop, EVLOOP_ONCE);
}

int run_main(struct options *options)
{
    struct runner runner = {.options = options};
    inheritance_save(&runner.inheritance);
    runner.loop = loop_new();
    struct event *signals = watch_signals(&runner);

    struct error err;
    if (find_sidecar(&runner, &err)) {
        await_roster(&runner);
        if (!runner.has_ended)
            run_command(&runner);
        uint64_t linger = options->config.membership.linger;
        uint64_t deadline =
            clock_steady() + (linger > LEAST_REPORT_TIME ? linger : LEAST_REPORT_TIME);
        const json_t *answer = report(&runner, deadline);
        if (runner.stderr_copy)
            stderr_copy_finish(runner.stderr_copy, deadline);
        explain(&runner, answer);
        if (runner.sidecar)
            stop_own_sidecar(&runner);
    } else {
        runner.code = exit_with(&err);
    }

    attachment_free(runner.attachment);
    remote_close(&runner.remote);
    if (runner.sidecar)
        sidecar_free(runner.sidecar);
    close(event_get_fd(signals));
    event_free(signals);
    event_base_free(runner.loop);
    buf_free(&runner.detail);
    return runner.code;
}
