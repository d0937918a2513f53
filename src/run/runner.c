/*
 * One state machine: attach, wait, run, report, and then linger or wait again. Each turn of its
 * loop takes the signals and exits that have come, and then moves on as far as it can. Nothing here
 * blocks on the helper.
 */
#include "run/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/log.h"
#include "command_environment.h"
#include "diagnosis/messages.h"
#include "helper.h"
#include "io/process/signal_relay.h"
#include "io/process/tree.h"

/* A helper that does not stir for this long is taken to be frozen. */
#define HELPER_PATIENCE (3 * SECOND)
/* Beyond --linger, for writing a last snapshot. */
#define HELPER_EXIT_TIME (10 * SECOND)
#define HURRIED_EXIT_TIME (2 * SECOND)
/* With hardly any time to wait, a barrier that is ready to open still gets its chance. */
#define LEAST_WAIT (500 * MILLISECOND)

#define REPEATED_SIGNAL_TIME (5 * SECOND)
/* A scheduler's SIGUSR1 or SIGUSR2 warns of a preemption at most this long before. */
#define WARNING_TIME (10 * MINUTE)

enum { MOST_HELPERS = 10 };

enum state { ATTACHING, WAITING, RUNNING, REPORTING, LINGERING, DONE };

struct runner {
    const struct runner_config *config;
    enum state state;
    uint64_t deadline;      /* of the state; 0 for none */
    uint64_t last_deadline; /* set by a signal after the command's end; holds even for its output */
    struct inheritance inheritance;
    int signals;
    uint64_t signals_taken_at; /* any signal that is still to be read came later */

    struct shared_channel channel;
    struct shared *shared;
    pid_t helper; /* 0 if there is none */
    int helpers_started;
    bool is_helper_working;   /* it has noticed the end, and so gets time to report it */
    bool has_helper_given_up; /* it could not start, and has said why */

    struct signal_relay relay;
    struct output_copy output;
    int stop_signal; /* job control has asked us to stop, and the command has yet to */
    bool is_command_stopped;
    int status, signal;

    int kept_input, kept_output; /* with --restarts, for the next command */
    off_t input_start;           /* -1 unless stdin is a file */
    uint64_t last_heartbeat, warned_at;
};

static void wake_helper(const struct runner *runner)
{
    eventfd_write(runner->channel.helper_event, 1);
}

static void start_helper(struct runner *runner)
{
    pid_t pid = runner->helpers_started++ < MOST_HELPERS ? fork_dependent() : -1;
    if (!pid) {
        output_copy_disown(&runner->output);
        exit(helper_main(runner->config, runner->channel, &runner->inheritance));
    }
    runner->helper = pid > 0 ? pid : 0;
}

static void abandon_helper(struct runner *runner)
{
    if (runner->helper)
        kill(runner->helper, SIGKILL);
    runner->helper = 0;
}

/* The helper may be writing it, or have died half-way. */
static char *copy_shared_text(const char *text, size_t size)
{
    return xstrndup(text, strnlen(text, size));
}

/* `why` is NULL if the command had started. */
static void end(struct runner *runner, int code, int signal, const char *why)
{
    struct shared *shared = runner->shared;
    signal_relay_stop(&runner->relay);
    output_copy_finish(&runner->output);
    /* A command that we stopped has not succeeded, however gracefully it went. */
    if (shared->stopped_ns && !code && !signal)
        code = EXIT_BY_SIGNAL + SIGTERM;
    runner->status = shared->exit_code = signal ? EXIT_BY_SIGNAL + signal : code;
    runner->signal = shared->signal = signal;
    snprintf(shared->why_not_started, sizeof shared->why_not_started, "%s", why ? why : "");
    if (runner->config->restarts && runner->warned_at &&
        clock_steady() < runner->warned_at + WARNING_TIME)
        shared->is_cancelled = true;
    shared->has_ended = true;
    wake_helper(runner);
    runner->state = REPORTING;
    runner->deadline = clock_steady() + HELPER_PATIENCE;
}

static char *end_of_arguments(char *const *words)
{
    while (words[1])
        words++;
    return *words + strlen(*words);
}

/* A second command would find that input gone, and might do nothing and succeed. */
static void check_input(struct runner *runner)
{
    int waiting = 0;
    if (!runner->config->restarts || runner->input_start >= 0 || isatty(STDIN_FILENO) ||
        ioctl(STDIN_FILENO, FIONREAD, &waiting) || !waiting)
        return;
    print_error("--restarts stands aside, since input from a pipe cannot be read twice");
    runner->shared->stands_aside = true;
}

static void start_command(struct runner *runner)
{
    check_input(runner);
    const struct runner_config *config = runner->config;
    AUTO_ARENA struct arena arena = {0};
    int outputs[STREAMS];
    struct error err;
    signal_relay_start(&runner->relay, end_of_arguments(config->words),
                       runner->channel.runner_event);
    runner->output = (struct output_copy){.rings = runner->shared->rings,
                                          .reader_event = runner->channel.helper_event,
                                          .runner_event = runner->channel.runner_event};
    output_copy_start(&runner->output, config->capture, outputs);
    char **variables = command_environment(runner->shared, config, &arena);
    for (int i = 0; i < STREAMS; i++)
        output_file_skip_past(&runner->shared->files[i]);
    pid_t pid = child_start(config->words, variables, &runner->inheritance, outputs, &err);
    for (int i = 0; i < STREAMS; i++)
        close_pointee(&outputs[i]);
    output_copy_review(&runner->output);
    standard_stream_release(STDIN_FILENO);
    if (runner->shared->restarts == config->restarts)
        inheritance_close_descriptors(&runner->inheritance);
    if (pid < 0) {
        end(runner, EXIT_FAILURE, 0, err.detail);
        return;
    }
    struct process_status status = {.start_time = UINT64_MAX};
    process_read_status(pid, &status);
    runner->shared->command_start = status.start_time;
    runner->shared->command_pid = runner->relay.command = pid;
    wake_helper(runner);
    runner->state = RUNNING;
    runner->deadline = 0;
}

static void give_up_waiting(struct runner *runner)
{
    const struct shared *shared = runner->shared;
    AUTO_FREE char *missing = copy_shared_text(shared->waiting_for, sizeof shared->waiting_for);
    const char *reason = *missing ? missing : "rollcall's own sidecar has not started";
    if (runner->config->starts_on_timeout && !shared->restarts) {
        print_error("--wait-timeout ran out; starting anyway: %s", reason);
        start_command(runner);
        return;
    }
    AUTO_FREE char *why = xasprintf("--wait-timeout ran out: still waiting for roster: %s", reason);
    end(runner, EXIT_FAILURE, 0, why);
}

static void refuse_to_start(struct runner *runner)
{
    const struct shared *shared = runner->shared;
    AUTO_FREE char *reason = copy_shared_text(shared->waiting_for, sizeof shared->waiting_for);
    AUTO_FREE char *why =
        xasprintf(shared->restarts ? "not restarting after all: %s"
                                   : "not starting, unless with --on-timeout start: %s",
                  reason);
    /* The job has failed, even where this member's last command had not. */
    end(runner, shared->restarts && runner->status ? runner->status : EXIT_FAILURE, 0, why);
}

static void on_helper_exit(struct runner *runner, int status)
{
    runner->helper = 0;
    runner->has_helper_given_up =
        runner->state <= WAITING && WIFEXITED(status) && !runner->shared->has_variables;
    if (!runner->has_helper_given_up) {
        if (!runner->shared->has_last_words || runner->shared->wants_restart)
            start_helper(runner);
    } else if (runner->config->wait_timeout || WEXITSTATUS(status) == EXIT_USAGE) {
        /* A flag is wrong, or asks for a barrier that nobody can keep. */
        runner->status = WEXITSTATUS(status);
        runner->state = DONE;
    }
}

/* A shell sees only us, so when job control stops the command we must stop too. */
static void follow_job_control(struct runner *runner)
{
    if (!runner->stop_signal || (runner->state == RUNNING && !runner->is_command_stopped))
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, runner->stop_signal);
    raise(runner->stop_signal);
    runner->stop_signal = 0;
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
}

/* As a subreaper we are also the parent of every orphan of the command. */
static void reap(struct runner *runner)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool is_command = runner->state == RUNNING && pid == runner->relay.command;
        output_copy_note_wait(&runner->output, pid, status);
        if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
            if (is_command)
                runner->is_command_stopped = WIFSTOPPED(status);
        } else if (is_command) {
            end(runner, WEXITSTATUS(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0, NULL);
        } else if (pid == runner->helper) {
            on_helper_exit(runner, status);
        } else {
            signal_relay_note_exit(&runner->relay, pid);
        }
    }
}

static bool asks_to_end(int number)
{
    struct sigaction action;
    bool is_ignored = sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
    return !is_ignored && (number == SIGTERM || number == SIGINT || number == SIGHUP ||
                           number == SIGQUIT || number == SIGXCPU);
}

/* A launcher that has to say it twice began with the first. */
static void note_outside_signal(struct runner *runner, int number)
{
    struct shared *shared = runner->shared;
    uint64_t now = clock_wall();
    if (shared->outside_signal && now < shared->outside_signal_ns + REPEATED_SIGNAL_TIME)
        return;
    shared->outside_signal = number;
    shared->outside_signal_ns = now;
    wake_helper(runner);
}

static void on_signal(struct runner *runner, const struct received_signal *signal)
{
    int number = signal->number;
    bool is_our_own_doing = signal->sender == getpid() || (number == SIGCHLD && signal->code > 0);
    if (is_our_own_doing)
        return;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        runner->stop_signal = number == SIGCONT ? 0 : number;

    if (number == SIGUSR1 || number == SIGUSR2)
        runner->warned_at = clock_steady();
    if (asks_to_end(number) && !atomic_exchange(&runner->shared->is_cancelled, true))
        wake_helper(runner);
    if (asks_to_end(number) && !runner->shared->stopped_ns)
        note_outside_signal(runner, number);
    if (runner->state == RUNNING) {
        signal_relay_add(&runner->relay, signal);
    } else if (asks_to_end(number) && runner->state <= WAITING) {
        end(runner, 0, number, "stopped while waiting for the roster");
    } else if (asks_to_end(number) && !runner->last_deadline) {
        runner->last_deadline = signal->time + HURRIED_EXIT_TIME;
        runner->shared->is_hurried = true;
        wake_helper(runner);
    }
}

static void take_signals(struct runner *runner)
{
    uint64_t now = clock_steady();
    struct received_signal signal;
    while (signal_receive(runner->signals, runner->signals_taken_at, &signal))
        on_signal(runner, &signal);
    runner->signals_taken_at = now;
}

static void print_last_words(const struct runner *runner)
{
    const struct shared *shared = runner->shared;
    AUTO_FREE char *words = shared->has_last_words
                                ? copy_shared_text(shared->last_words, sizeof shared->last_words)
                                : xstrdup(shared->why_not_started);
    print_error_lines(words);
    if (!shared->has_last_words && !runner->has_helper_given_up)
        print_error("could not report how the command ended: rollcall's helper process has died "
                    "or is frozen");
}

static uint64_t longest_wait(const struct runner_config *config)
{
    if (!config->wait_timeout)
        return HELPER_PATIENCE;
    return config->wait_timeout > LEAST_WAIT ? config->wait_timeout : LEAST_WAIT;
}

static void wait_again(struct runner *runner, uint64_t now)
{
    dup2(runner->kept_input, STDIN_FILENO);
    if (runner->input_start >= 0)
        lseek(STDIN_FILENO, runner->input_start, SEEK_SET);
    dup2(runner->kept_output, STDOUT_FILENO);
    output_copy_disown(&runner->output);
    runner->output = (struct output_copy){0};
    runner->is_helper_working = runner->is_command_stopped = false;
    runner->helpers_started = 1;
    runner->state = WAITING;
    runner->deadline = now + longest_wait(runner->config);
    shared_begin_restart(runner->shared);
    wake_helper(runner);
}

static void advance_report(struct runner *runner, bool is_overdue, uint64_t now)
{
    const struct shared *shared = runner->shared;
    bool has_stirred = !runner->is_helper_working || runner->last_heartbeat != shared->heartbeat;
    if (is_overdue && shared->has_seen_end && has_stirred) {
        runner->last_heartbeat = shared->heartbeat;
        runner->is_helper_working = true;
        runner->deadline = now + runner->config->linger + LONGEST_VERDICT + HELPER_PATIENCE +
                           (shared->stopped_ns ? runner->config->kill_after : 0);
    } else if (is_overdue && !shared->has_last_words) {
        abandon_helper(runner);
    }
    if (runner->helper && !shared->has_last_words)
        return;
    /* Our words come after the command's, however long its reader takes. */
    runner->deadline = 0;
    bool restarts = shared->wants_restart && runner->helper && !shared->is_cancelled;
    if (restarts ? runner->output.copier : !output_copy_is_flushed(&runner->output))
        return;
    print_last_words(runner);
    if (restarts) {
        wait_again(runner, now);
        return;
    }
    runner->state = LINGERING;
    runner->deadline = now + runner->config->linger + HELPER_EXIT_TIME;
}

/* With no barrier, the command waits only for the variables that the helper gives it. */
static void advance_wait(struct runner *runner, bool is_overdue)
{
    const struct shared *shared = runner->shared;
    bool has_barrier = runner->config->wait_timeout;
    bool is_hopeless = is_overdue || !runner->helper;
    if (shared->is_attached)
        runner->state = WAITING;
    if (shared->must_not_start)
        refuse_to_start(runner);
    else if (shared->may_start || (!has_barrier && (shared->has_variables || is_hopeless)))
        start_command(runner);
    else if (is_hopeless)
        give_up_waiting(runner);
}

static void advance(struct runner *runner)
{
    uint64_t now = clock_steady();
    bool is_overdue = runner->deadline && now >= runner->deadline;
    switch (runner->state) {
    case ATTACHING:
    case WAITING:
        advance_wait(runner, is_overdue);
        break;
    case REPORTING:
        advance_report(runner, is_overdue, now);
        break;
    case LINGERING:
        if (is_overdue || !runner->helper)
            runner->state = DONE;
        break;
    case RUNNING:
        output_copy_review(&runner->output);
        break;
    case DONE:
        break;
    }
    if (runner->last_deadline && now >= runner->last_deadline)
        runner->state = DONE;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

static void await_event(const struct runner *runner, uint64_t due)
{
    uint64_t now = clock_steady(), delay = due > now ? due - now : 0;
    struct timespec timeout = {(time_t)(delay / SECOND), (long)(delay % SECOND)};
    struct pollfd fds[] = {{runner->signals, POLLIN, 0}, {runner->channel.runner_event, POLLIN, 0}};
    ppoll(fds, COUNT_OF(fds), due ? &timeout : NULL, NULL);
    eventfd_read(runner->channel.runner_event, &(eventfd_t){0});
}

static void run_states(struct runner *runner)
{
    while (runner->state != DONE) {
        enum state before = runner->state;
        take_signals(runner);
        reap(runner);
        uint64_t relay_due = signal_relay_flush(&runner->relay, clock_steady());
        advance(runner);
        follow_job_control(runner);
        if (runner->state == before)
            await_event(runner,
                        earlier(relay_due, earlier(runner->deadline, runner->last_deadline)));
    }
}

static bool open_channels(struct runner *runner)
{
    sigset_t all;
    sigfillset(&all);
    runner->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    runner->shared = mmap(NULL, sizeof *runner->shared, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    runner->channel =
        (struct shared_channel){runner->shared, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                                eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    return runner->signals >= 0 && runner->shared != MAP_FAILED &&
           runner->channel.helper_event >= 0 && runner->channel.runner_event >= 0;
}

int runner_run(const struct runner_config *config)
{
    struct runner runner = {.config = config};
    inheritance_take(&runner.inheritance);
    if (open_channels(&runner)) {
        runner.shared->command_id = command_id_new();
        runner.shared->runner_pid = getpid();
        runner.kept_input = config->restarts ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
        runner.input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
        runner.kept_output = config->restarts ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
        for (int i = 0; i < STREAMS; i++)
            output_file_open(&runner.shared->files[i], config->capture, i);
        runner.deadline = clock_steady() + longest_wait(config);
        start_helper(&runner);
        run_states(&runner);
        if (config->exits_by_advice && runner.shared->advised_code &&
            !(runner.shared->is_cancelled && !runner.shared->command_pid)) {
            runner.status = runner.shared->advised_code;
            runner.signal = 0;
        }
    } else {
        print_error("cannot start: %m");
        runner.status = EXIT_FAILURE;
    }
    abandon_helper(&runner);
    inheritance_free(&runner.inheritance);
    /* A shell leaves its loop at Ctrl-C only if its child died of the signal. */
    if (runner.signal)
        die_of_signal(runner.signal);
    return runner.status;
}
