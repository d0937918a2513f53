#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli.h"
#include "cli/sidecar/sidecar.h"
#include "run/exports.h"
#include "run/runner.h"

/* This is as long as torchrun waits for its other nodes. */
#define WAIT_TIMEOUT_WITH_ENV (15 * MINUTE)

static void *start_sidecar(void *context, struct event_base *loop, int port, struct endpoint *at,
                           struct error *err)
{
    struct config *config = context;
    config->membership.is_embedded = true;
    config->port_to_keep = port;
    struct sidecar *sidecar = sidecar_start(loop, config, err);
    if (sidecar)
        *at = *sidecar_address(sidecar);
    return sidecar;
}

static struct membership *membership_of(void *sidecar)
{
    return sidecar_membership(sidecar);
}

static void stop_sidecar(void *sidecar, void (*done)(void *), void *context)
{
    sidecar_stop(sidecar, done, context);
}

static void free_sidecar(void *sidecar)
{
    sidecar_free(sidecar);
}

static enum capture capture_of(const struct options *options)
{
    if (text_equal(options->capture, "none"))
        return CAPTURE_NONE;
    if (text_equal(options->capture, "all"))
        return CAPTURE_ALL;
    return text_equal(options->capture, "stderr") ? CAPTURE_STDERR : CAPTURE_AUTO;
}

static uint64_t wait_timeout_of(const struct options *options)
{
    if (options->wait_timeout != NO_DURATION)
        return options->wait_timeout;
    return options->env_targets || options->restarts ? WAIT_TIMEOUT_WITH_ENV : 0;
}

bool run_check_options(const struct options *options, struct error *err)
{
    return options->restarts <= 0 || wait_timeout_of(options) ||
           fail(err, ERR_MALFORMED,
                "--restarts: a restart goes through the barrier, so --wait-timeout cannot be 0");
}

int run_main(struct options *options)
{
    uint64_t wait_timeout = wait_timeout_of(options);
    struct error err;
    if (!run_check_options(options, &err))
        return exit_with(&err);
    bool starts_on_timeout = text_equal(options->on_timeout, "start");
    options->config.may_do_without_port = !wait_timeout || starts_on_timeout;
    options->config.membership.lingers_only_for_its_world =
        !wait_timeout && !option_was_given(options, "linger");
    struct runner_config config = {
        .words = (char *const *)options->operands.items,
        .remote = remote_config_of(options),
        .embedded = {membership_of, start_sidecar, stop_sidecar, free_sidecar, &options->config},
        .capture = capture_of(options),
        .env_targets = options->env_targets,
        .identity = &options->config.identity,
        .wait_timeout = wait_timeout,
        .linger = options->config.membership.linger,
        .starts_on_timeout = starts_on_timeout,
        .report = options->url ? options->config.report : NULL,
        .stops_on_failure = text_equal(options->on_failure, "stop") || options->restarts,
        .restarts = (uint32_t)options->restarts,
        .exits_by_advice = text_equal(options->exit_codes, "advice"),
        .kill_after = options->kill_after,
        .stall_after = options->stall_after,
        .stop_stalled_after = options->stop_stalled_after,
        .has_observer = options->observer,
        .asks_hardware = options->hardware,
        .is_verbose = options->verbose,
    };
    log_date_every_line();
    if (exports_are_of_outer_run(options->url))
        runner_step_aside(&config);
    return runner_run(&config);
}
