/* `rollcall check`: joins the roster as `run` does, with no command, and prints what the chief
 * finds. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "cli.h"
#include "cli/sidecar/sidecar.h"
#include "cli/status/setup.h"
#include "diagnosis/settling.h"
#include "evidence/hardware/hardware_watch.h"
#include "evidence/setup/installed.h"
#include "evidence/setup/setup_watch.h"
#include "run/attachment.h"

/* How long the GPUs' driver has to answer. Python has half of --timeout, up to a limit. */
#define GATHERING_TIME (1500 * MILLISECOND)
#define LONGEST_PYTHON_START (15 * SECOND)

struct check {
    struct event_base *loop;
    struct sidecar *sidecar;
    struct resolver *resolver;
    struct attachment *attachment;
    struct hardware_watch *hardware;
    struct setup_watch *setup;
    struct kept installed;
    struct timer gathering, deadline;
    bool is_probing, has_ended;
    int status;
};

static void leave_loop(void *loop)
{
    event_base_loopbreak(loop);
}

static void print_result(struct check *check, const Diagnosis *diagnosis, const char *trouble)
{
    const struct attachment_state *state = attachment_state(check->attachment);
    const struct comparison *comparison = membership_comparison(sidecar_membership(check->sidecar));
    const Setups *own = state->setups.message;
    AUTO_BUF struct buf out = {0};
    if (comparison && own)
        status_write_setup(&out, own->at_launch, trouble ? NULL : comparison, diagnosis);
    size_t findings = diagnosis ? diagnosis->n_notes : 0;
    check->status = print_and_exit(&out) || findings || trouble ? EXIT_FAILURE : EXIT_SUCCESS;
    if (trouble)
        print_error("not every node could be checked: %s", trouble);
    else if (findings && !comparison)
        print_error("%s%s", diagnosis->notes[0]->text,
                    findings > 1 ? " Rank 0 prints the rest." : "");
}

static void finish(struct check *check, const char *trouble)
{
    if (check->has_ended)
        return;
    check->has_ended = true;
    print_result(check, attachment_state(check->attachment)->diagnosis.message, trouble);
    struct error ignored;
    membership_end_work(sidecar_membership(check->sidecar), (struct exit_status){0}, NULL,
                        &ignored);
    sidecar_stop(check->sidecar, leave_loop, check->loop);
}

static void on_deadline(void *context)
{
    struct check *check = context;
    const struct membership *membership = sidecar_membership(check->sidecar);
    AUTO_BUF struct buf missing = {0};
    if (!membership_is_complete(membership, &missing))
        finish(check, buf_text(&missing));
    else if (check->is_probing)
        finish(check, "the chief (rank 0) has not finished in time");
    check->is_probing = true;
    timer_start(&check->deadline, GATHERING_TIME + LONGEST_PROBING);
}

static void on_attachment_change(void *context)
{
    struct check *check = context;
    const struct attachment_state *state = attachment_state(check->attachment);
    const Diagnosis *diagnosis = state->diagnosis.message;
    AUTO_BUF struct buf missing = {0};
    if (state->cannot_wait)
        finish(check, state->cannot_wait);
    else if (diagnosis && diagnosis->is_final && diagnosis->state != DIAGNOSIS_STATE(FINISHED))
        finish(check, diagnosis->summary);
    else if (diagnosis && diagnosis->is_final)
        finish(check, membership_is_complete(sidecar_membership(check->sidecar), &missing)
                          ? NULL
                          : buf_text(&missing));
}

static void describe_setup(void *context)
{
    struct check *check = context;
    const Welcome *welcome = attachment_state(check->attachment)->welcome.message;
    if (check->setup)
        return;
    AUTO_ARENA struct arena arena = {0};
    check->setup = setup_watch_new(
        &(struct setup_watch_parts){check->resolver, NULL, welcome ? welcome->chief_host : "", "",
                                    attachment_set_setups, check->attachment});
    setup_watch_take_rank(check->setup, check->installed.message, 0);
    setup_watch_take_hardware(check->setup, hardware_watch_describe(check->hardware, &arena));
}

static void on_hardware(void *check, UNUSED bool is_urgent)
{
    timer_start(&((struct check *)check)->gathering, 0);
}

static void take_part(struct check *check, uint64_t timeout)
{
    AUTO_ARENA struct arena arena = {0};
    timer_init(&check->gathering, check->loop, describe_setup, check);
    timer_init(&check->deadline, check->loop, on_deadline, check);
    timer_start(&check->deadline, timeout);
    check->hardware = hardware_watch_new(check->loop, "", GATHERING_TIME, on_hardware, check);
    Command command = ROLLCALL__V1__COMMAND__INIT;
    command.id = random_number() | 1;
    command.is_check = command.skips_barrier = command.has_started = true;
    check->attachment =
        attachment_new(&(struct attachment_parts){.remote = &(struct remote){.loop = check->loop},
                                                  .embedded = sidecar_membership(check->sidecar),
                                                  .command = command,
                                                  .pid = getpid(),
                                                  .on_change = on_attachment_change,
                                                  .context = check});
    attachment_note_start(check->attachment);
    /* It starts after the attachment's own timer, which brings the chief's name. */
    timer_start(&check->gathering, check->hardware ? GATHERING_TIME : MILLISECOND);
    uint64_t patience = timeout / 2 < LONGEST_PYTHON_START ? timeout / 2 : LONGEST_PYTHON_START;
    kept_set(&check->installed, installed_versions(patience, &arena));
    event_base_dispatch(check->loop);

    setup_watch_free(check->setup);
    hardware_watch_free(check->hardware);
    attachment_free(check->attachment);
    kept_set(&check->installed, NULL);
    timer_free(&check->gathering);
    timer_free(&check->deadline);
}

int check_main(struct options *options)
{
    signal(SIGPIPE, SIG_IGN);
    log_set_quiet(true);
    struct config *config = &options->config;
    config->membership.is_embedded = config->is_check = true;
    config->membership.linger = SECOND;
    struct check check = {.loop = loop_new()};
    struct error err;
    check.sidecar = sidecar_start(check.loop, config, &err);
    if (check.sidecar) {
        check.resolver = resolver_new(check.loop, config->dns_server);
        take_part(&check, options->check_timeout);
        resolver_free(check.resolver);
        sidecar_free(check.sidecar);
    }
    event_base_free(check.loop);
    return check.sidecar ? check.status : exit_with(&err);
}
