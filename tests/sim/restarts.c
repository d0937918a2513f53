/* What `rollcall run --restarts` does with the chief's word, and what must then hold. */
#include "sim.h"

static const Restart *word_for(struct world *world, const struct pod *pod, struct arena *arena)
{
    return pod->rank ? member_restart(&pod->member, arena) : chief_restart(&world->chief, arena);
}

bool restart_is_called_off(struct world *world, const struct pod *pod)
{
    AUTO_ARENA struct arena arena = {0};
    const Restart *word = word_for(world, pod, &arena);
    return pod->is_cancelled || (word && word->decision == RESTART(NONE));
}

static void begin_restart(struct world *world, struct pod *pod, struct delivery *delivery)
{
    if (pod->run.stage != RUN_REPORTING || pod->run.command.id != delivery->id)
        return;
    pod->run.is_clearing = false;
    if (!restart_is_called_off(world, pod)) {
        pod->restarts++;
        launch_command(world, pod, delivery);
    }
    run_wake(world, pod);
}

bool restart_is_pending(struct world *world, struct pod *pod)
{
    AUTO_ARENA struct arena arena = {0};
    if (!world->scenario.restarts || restart_is_called_off(world, pod))
        return false;
    /* What is left of the command takes a while to end. */
    if (word_for(world, pod, &arena) && pod->run.command.may_restart && !pod->run.is_clearing) {
        pod->run.is_clearing = true;
        schedule(world, pick(world, 0, chance(world, 70) ? 50 * MILLISECOND : 5 * SECOND), pod,
                 begin_restart,
                 (struct delivery){.process = pod->process, .id = pod->run.command.id});
    }
    return true;
}

void restart_cancel(struct world *world, struct pod *pod)
{
    if (pod->run.stage == RUN_NONE)
        return;
    trace(world, pod, "its run is cancelled");
    pod->is_cancelled = true;
    pod->run.command.may_restart = false;
    if (pod->run.stage == RUN_WAITING || pod->run.stage == RUN_RUNNING)
        run_end(world, pod, EXIT_FAILURE);
}

void check_restart(const struct world *world, const struct pod *pod)
{
    require(world, pod->restarts <= world->scenario.restarts, "a job restarts at most N times");
    for (const struct pod *peer = world->pods; peer < world->pods + world->scenario.size; peer++) {
        require(world, !peer->is_cancelled || peer->restarts >= pod->restarts,
                "a job that was cancelled does not restart");
        require(world, peer->restarts >= pod->restarts,
                "a command restarts only when every rank's old one has gone");
    }
}

void check_restarts_end(const struct world *world)
{
    bool is_calm = !world->was_disturbed && !world->scenario.trouble_percent;
    for (const struct pod *pod = world->pods; pod < world->pods + world->scenario.size; pod++) {
        require(world, pod->done || !pod->restarts || pod->run.stage != RUN_WAITING,
                "no run waits for a restart that cannot come");
        require(world, pod->run.stage != RUN_REPORTING, "every run hears whether to restart");
        require(world, !is_calm || !world->failures || pod->restarts,
                "a first failure is restarted");
    }
}
