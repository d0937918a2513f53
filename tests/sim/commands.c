/* Each pod's `rollcall run`, its command, and the launcher that runs a failed command again. */
#include "sim.h"

#define EXIT_PATIENCE (2 * SECOND)

static handler talk_to_rollcall;
static void start_command(struct world *world, struct pod *pod);

void launch_command(struct world *world, struct pod *pod, UNUSED struct delivery *delivery)
{
    pod->run = (struct run_process){.stage = RUN_WAITING, .command = ROLLCALL__V1__COMMAND__INIT};
    pod->run.command.id = ++world->last_id;
    pod->launched = pod->done + 1;
    pod->run.command.line = pod->launched;
    pod->run.command.skips_barrier = !world->scenario.has_barrier;
    pod->run.command.restarts = pod->restarts;
    pod->run.command.may_restart = world->scenario.restarts > 0;
    trace(world, pod, "command %u waits", pod->launched);
    if (!world->scenario.has_barrier)
        start_command(world, pod);
    if (world->scenario.is_embedded && !pod->restarts)
        rollcall_start(world, pod);
    run_wake(world, pod);
}

static void launch_next(struct world *world, struct pod *pod)
{
    pod->done += !pod->run.exit_code || world->scenario.restarts;
    pod->run.stage = RUN_NONE;
    if (pod->done < world->scenario.chain)
        schedule(world, pick(world, 0, chance(world, 80) ? 50 * MILLISECOND : 4 * SECOND), pod,
                 launch_command, (struct delivery){0});
}

void run_on_rollcall_stopped(struct world *world, struct pod *pod)
{
    launch_next(world, pod);
}

void run_end(struct world *world, struct pod *pod, int exit_code)
{
    pod->run.stage = RUN_REPORTING;
    pod->run.exit_code = exit_code;
    pod->may_rejoin = exit_code;
    world->failures += (unsigned)exit_code;
    trace(world, pod, "its command exits with %d", exit_code);
    run_wake(world, pod);
}

static void on_command_end(struct world *world, struct pod *pod, struct delivery *delivery)
{
    if (pod->run.stage != RUN_RUNNING || pod->run.command.id != delivery->id)
        return;
    for (size_t rank = 0; world->scenario.needs_peers && rank < world->scenario.size; rank++) {
        if (is_awaited_by(&world->pods[rank], pod)) {
            schedule(world, SECOND, pod, on_command_end, *delivery);
            return;
        }
    }
    run_end(world, pod, !world->scenario.is_healthy && world->failures < 6 && chance(world, 15));
}

static void start_command(struct world *world, struct pod *pod)
{
    trace(world, pod, "command %u starts", pod->launched);
    check_start(world, pod);
    check_restart(world, pod);
    pod->run.command.may_restart = pod->restarts < world->scenario.restarts;
    pod->started_command = pod->run.command.id;
    pod->run.stage = RUN_RUNNING;
    pod->run.command.has_started = true;
    /* Some end at once, and some outlast the chief's linger. */
    uint64_t longest = chance(world, 30)   ? MILLISECOND
                       : chance(world, 70) ? 2 * SECOND
                                           : 12 * SECOND;
    schedule(world, pick(world, 0, longest), pod, on_command_end,
             (struct delivery){.id = pod->run.command.id});
}

static void save_outcome(const struct world *world, struct pod *pod)
{
    const struct outcome *outcome = &pod->workload.outcome;
    if (world->scenario.has_disk)
        pod->saved = (struct saved_outcome){pod->workload.command,
                                            {outcome->exit_status, NULL, outcome->time_ns}};
}

/* Its one process, and once that has failed, an exception that says which command it was. */
static void give_evidence(struct world *world, struct pod *pod)
{
    const struct run_process *run = &pod->run;
    AUTO_ARENA struct arena arena = {0};
    Process *process = message_new(OUR_TYPE(process), &arena);
    Finding *finding = message_new(OUR_TYPE(finding), &arena);
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    finding->process = process->pid = (uint32_t)run->command.id;
    finding->kind = KIND(EXCEPTION);
    evidence->sent_ns = finding->time_ns = world->now;
    evidence->processes = &process;
    evidence->n_processes = 1;
    evidence->findings = &finding;
    evidence->n_findings = run->exit_code != 0;
    if (run->exit_code)
        pod->has_raised = true;
    const Evidence *known = pod->workload.evidence.message;
    if (known && known->command == run->command.id && known->n_findings == evidence->n_findings)
        return;
    workload_take_evidence(&pod->workload, evidence, world->now);
    if (!run->exit_code)
        rollcall_announce(world, pod);
}

static void leave_sidecar(struct world *world, struct pod *pod)
{
    launch_next(world, pod);
    if (!pod->workload.command.may_restart)
        return;
    pod->workload.command.may_restart = false;
    rollcall_announce(world, pod);
}

static void report(struct world *world, struct pod *pod)
{
    struct run_process *run = &pod->run;
    struct exit_status status = {run->exit_code, 0};
    if (!run->has_posted_exit) {
        run->has_posted_exit = true;
        run->exit_answered_by = world->now + EXIT_PATIENCE;
        schedule(world, EXIT_PATIENCE, pod, talk_to_rollcall,
                 (struct delivery){.process = pod->process});
        if (workload_would_end(&pod->workload, status)) {
            workload_end(&pod->workload, &(struct outcome){status, NULL, world->now});
            save_outcome(world, pod);
            rollcall_announce(world, pod);
        }
    }
    if (pod->stop_by || (!rollcall_is_settled(world, pod) && world->now < run->exit_answered_by))
        return;
    if (restart_is_pending(world, pod))
        return;
    if (world->scenario.is_embedded)
        rollcall_stop(world, pod);
    else
        leave_sidecar(world, pod);
}

/* One round of POST /v1/task/attach. */
static void talk_to_rollcall(struct world *world, struct pod *pod, UNUSED struct delivery *delivery)
{
    struct run_process *run = &pod->run;
    if (run->stage == RUN_NONE)
        return;
    if (!run->is_attached && pod->saved.command.id && run->command.id != pod->saved.command.id) {
        pod->saved_previous = pod->saved;
        pod->saved.command.id = 0;
    }
    run->is_attached = true;
    if (workload_take_command(&pod->workload, &run->command))
        rollcall_announce(world, pod);

    const Grant *grant = &pod->workload.grant;
    if (run->stage == RUN_WAITING && pod->restarts && !grant->is_released &&
        restart_is_called_off(world, pod)) {
        run->command.may_restart = false;
        pod->is_cancelled = true;
        run_end(world, pod, EXIT_FAILURE);
        return;
    }
    if (run->stage == RUN_WAITING && grant->ticket &&
        (grant->is_released || grant->ticket != run->command.ticket)) {
        run->command.ticket = grant->ticket;
        if (grant->is_released)
            start_command(world, pod);
        run_wake(world, pod);
    }
    if (run->stage != RUN_WAITING)
        give_evidence(world, pod);
    if (run->stage == RUN_REPORTING)
        report(world, pod);
}

void run_wake(struct world *world, struct pod *pod)
{
    const struct run_process *run = &pod->run;
    const Command *known = &pod->workload.command;
    const Grant *grant = &pod->workload.grant;
    if (!pod->process || run->stage == RUN_NONE)
        return;
    bool has_update =
        run->stage == RUN_WAITING && (grant->is_released || grant->ticket != run->command.ticket ||
                                      (pod->restarts && restart_is_called_off(world, pod)));
    if (!run->is_attached || has_update || run->stage == RUN_REPORTING ||
        known->ticket != run->command.ticket || known->has_started != run->command.has_started)
        schedule(world, pick(world, 0, run->is_attached ? MILLISECOND : 100 * MILLISECOND), pod,
                 talk_to_rollcall, (struct delivery){.process = pod->process});
}

void run_kill(struct world *world, struct pod *pod)
{
    struct run_process *run = &pod->run;
    if (run->stage == RUN_NONE)
        return;
    trace(world, pod, "its run is killed");
    /* A new chief cannot learn what came before a command that was killed as it waited. */
    pod->may_rejoin |= pod->released_command == run->command.id || world->scenario.chief_restarts;
    run->exit_code = 1;
    bool was_attached = run->is_attached;
    launch_next(world, pod);
    if (world->scenario.is_embedded) {
        rollcall_kill(world, pod);
    } else if (was_attached && pod->process) {
        pod->workload.command.may_restart = false;
        if (pod->workload.state == MEMBER_PRESENT)
            workload_end(&pod->workload,
                         &(struct outcome){{NO_CODE, 0}, VANISHED_DETAIL, world->now});
        save_outcome(world, pod);
        rollcall_announce(world, pod);
    }
}
