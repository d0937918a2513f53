/* sim COUNT runs that many seeds. sim COUNT SEED starts at that seed, and tells each story. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

#define LONGEST_STORY (5 * MINUTE)
#define QUIET_END (3 * SECOND)
#define TIME_OF_FAULTS (15 * SECOND)

static struct scenario choose_scenario(struct world *world)
{
    struct scenario scenario = {0};
    scenario.size =
        chance(world, 1) ? pick(world, 33, MOST_PODS) : pick(world, 1, chance(world, 10) ? 12 : 4);
    scenario.chain = (unsigned)pick(world, 1, 3);
    scenario.is_embedded = chance(world, 50);
    scenario.has_disk = !scenario.is_embedded && chance(world, 50);
    scenario.is_healthy = chance(world, 60);
    scenario.chief_restarts = chance(world, 50);
    scenario.trouble_percent = chance(world, 30) ? 0 : (unsigned)pick(world, 1, 15);
    scenario.linger = chance(world, 50) ? pick(world, 0, 3 * SECOND) : MINUTE;
    scenario.has_barrier = chance(world, 80);
    scenario.needs_peers = chance(world, 50);
    if (!scenario.is_healthy && scenario.has_barrier && chance(world, 40)) {
        scenario.restarts = (unsigned)pick(world, 1, 3);
        scenario.chain = 1;
        scenario.needs_peers = false;
    }
    return scenario;
}

static void start_sidecar(struct world *world, struct pod *pod, UNUSED struct delivery *delivery)
{
    if (!pod->process)
        rollcall_start(world, pod);
}

static uint64_t outage(struct world *world, bool may_be_lost)
{
    return may_be_lost && chance(world, 40) ? pick(world, LOST_AFTER, LOST_AFTER + 10 * SECOND)
                                            : pick(world, 0, 4 * SECOND);
}

static void pause_rollcall(struct world *world, struct pod *pod)
{
    const struct scenario *scenario = &world->scenario;
    /* An embedded chief that exits during a member's pause, or the reverse, takes the outcome
     * along. */
    if (scenario->is_embedded && scenario->is_healthy && scenario->linger < MINUTE)
        return;
    uint64_t length = outage(world, !scenario->is_embedded || !scenario->is_healthy || pod->rank);
    if (pod->paused_until > world->now)
        return;
    trace(world, pod, "rollcall is paused for %.3f s", (double)length / SECOND);
    pod->paused_until = world->now + length;
}

static void restart_sidecar(struct world *world, struct pod *pod)
{
    /* Without a disk, only a `run` that is still there can say what the sidecar knew. */
    bool would_forget_outcome = !world->scenario.has_disk &&
                                (pod->run.stage != RUN_RUNNING && pod->done + pod->launched > 1);
    if (world->scenario.is_embedded || would_forget_outcome ||
        (!world->scenario.has_disk && pod->run.stage == RUN_NONE))
        return;
    rollcall_kill(world, pod);
    schedule(world, outage(world, true), pod, start_sidecar, (struct delivery){0});
}

static void replace_pod(struct world *world, struct pod *pod)
{
    if (pod->run.stage != RUN_RUNNING || !pod->process)
        return;
    trace(world, pod, "its pod is replaced");
    rollcall_kill(world, pod);
    run_kill(world, pod);
    pod->placement.pod_fingerprint = ++world->last_id;
    pod->saved.command.id = pod->saved_previous.command.id = 0;
    if (!pod->rank) {
        free(world->saved_roster.bytes);
        world->saved_roster.bytes = NULL;
    }
    if (!world->scenario.is_embedded)
        schedule(world, outage(world, true), pod, start_sidecar, (struct delivery){0});
}

static void inject_fault(struct world *world, struct pod *pod, UNUSED struct delivery *delivery)
{
    bool may_end = pod->rank || world->scenario.chief_restarts;
    uint64_t fault = pick(world, 0, world->scenario.is_healthy ? 1 : 3);
    if (!pod->process)
        return;
    world->was_disturbed = true;
    if (fault == 0)
        pause_rollcall(world, pod);
    else if (fault == 1 && may_end)
        restart_sidecar(world, pod);
    else if (fault == 3 && world->scenario.restarts)
        restart_cancel(world, pod);
    else if (fault == 2 && pod->paused_until <= world->now &&
             (pod->run.stage != RUN_REPORTING || (world->scenario.restarts && !pod->stop_by)))
        run_kill(world, pod);
    else if (fault == 3 && may_end)
        replace_pod(world, pod);
}

static void set_scene(struct world *world)
{
    const struct scenario *scenario = &world->scenario;
    store_init(&world->store, 1, SIZE_MAX / 4);
    uint64_t spread = chance(world, 50) ? 100 * MILLISECOND : 3 * SECOND;
    for (size_t rank = 0; rank < scenario->size; rank++) {
        struct pod *pod = &world->pods[rank];
        *pod = (struct pod){.rank = rank,
                            .placement = {.job = "sim",
                                          .host = "host",
                                          .rank = rank,
                                          .expected = scenario->size,
                                          .pod_fingerprint = ++world->last_id,
                                          .is_embedded = scenario->is_embedded}};
        if (!scenario->is_embedded)
            schedule(world, pick(world, 0, spread), pod, start_sidecar, (struct delivery){0});
        schedule(world, pick(world, 0, 2 * spread), pod, launch_command, (struct delivery){0});
    }
    for (uint64_t faults = pick(world, 0, 4); faults; faults--) {
        struct pod *pod = &world->pods[chance(world, 30) ? 0 : pick(world, 0, scenario->size - 1)];
        /* Many come at the start, where the barrier is opening. */
        uint64_t delay = pick(world, 0, chance(world, 50) ? 3 * spread : TIME_OF_FAULTS);
        schedule(world, delay, pod, inject_fault, (struct delivery){0});
    }
}

static bool is_at_rest(const struct world *world)
{
    for (size_t rank = 0; rank < world->scenario.size; rank++) {
        const struct pod *pod = &world->pods[rank];
        bool is_up = pod->process && pod->paused_until <= world->now &&
                     rollcall_is_settled(world, pod) && !(rank && pod->member.error);
        if (pod->done < world->scenario.chain || (!world->scenario.is_embedded && !is_up))
            return false;
    }
    return true;
}

static void tell_story(uint64_t seed, bool is_verbose)
{
    AUTO_FREE struct world *world = xcalloc(1, sizeof *world);
    world->seed = world->random_state = seed;
    world->now = SECOND;
    world->is_verbose = is_verbose;
    const struct scenario *s = &world->scenario;
    world->scenario = choose_scenario(world);
    trace(world, &world->pods[0],
          "size %zu, chain %u, embedded %d, disk %d, healthy %d, barrier %d, restarts %u, "
          "linger %.1f s",
          s->size, s->chain, s->is_embedded, s->has_disk, s->is_healthy, s->has_barrier,
          s->restarts, (double)s->linger / SECOND);
    set_scene(world);

    /* A job with failures may wait for ever, and rightly, so its story is cut shorter. */
    uint64_t end = must_finish(s) || s->restarts ? LONGEST_STORY : 2 * TIME_OF_FAULTS;
    bool was_busy = true;
    for (uint64_t busy_at = world->now; (world->now < end || world->deadlocked_at) &&
                                        world->now < busy_at + QUIET_END && advance(world);) {
        check_liveness(world);
        /* A long pause has no events in it, and is no quiet. */
        bool is_busy = !is_at_rest(world);
        if (is_busy || was_busy)
            busy_at = world->now;
        was_busy = is_busy;
    }
    if (s->restarts)
        check_restarts_end(world);
    else
        check_end(world);

    for (size_t rank = s->size; rank-- > 0;)
        rollcall_kill(world, &world->pods[rank]);
    discard_events(world);
    store_free(&world->store);
    free(world->saved_roster.bytes);
}

int main(int count, char **words)
{
    uint64_t seeds = count > 1 ? strtoull(words[1], NULL, 10) : 1;
    uint64_t first = count > 2 ? strtoull(words[2], NULL, 10) : 1;
    for (uint64_t seed = first; seed < first + seeds; seed++)
        tell_story(seed, count > 2);
    printf("simulation: every invariant held for %" PRIu64 " seeds\n", seeds);
    return EXIT_SUCCESS;
}
