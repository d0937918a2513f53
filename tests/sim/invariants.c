/* What must hold in every story. These judge by what the pods really did, not by the chief's view.
 */
#include "sim.h"

/* This outlasts every pause and outage, and the silence after which a member is lost. */
#define LONGEST_DEADLOCK (4 * LOST_AFTER)

static bool is_catching_up(const struct world *world, const struct pod *pod)
{
    for (const struct pod *peer = world->pods; peer < world->pods + world->scenario.size; peer++)
        if (peer != pod && peer->released_line >= pod->launched)
            return true;
    return false;
}

void check_opening(struct world *world)
{
    const struct chief *chief = &world->chief;
    bool is_own = (uint32_t)chief->tickets.opened == (uint32_t)chief->instance;
    if (!is_own || chief->tickets.opened == world->last_opened_ticket)
        return;
    world->last_opened_ticket = chief->tickets.opened;
    world->openings++;

    size_t released = 0;
    bool have_all_failed = true, have_others_run = true;
    for (size_t rank = 0; rank < world->scenario.size; rank++) {
        struct pod *pod = &world->pods[rank];
        const struct rank_holder *holder = &chief->holders[rank];
        if (holder->ticket != chief->tickets.opened || holder->counted_command != holder->command) {
            have_others_run &= pod->has_been_released;
            continue;
        }
        require(world, holder->command != pod->started_command,
                "a command that has started does not count at the barrier");
        released++;
        have_all_failed &= pod->may_rejoin || is_catching_up(world, pod);
        pod->released_command = holder->command;
        pod->has_been_released = true;
        /* It may have been killed a moment ago. */
        pod->may_rejoin = pod->run.stage != RUN_WAITING || pod->run.command.id != holder->command;
    }
    for (size_t rank = 0; rank < world->scenario.size; rank++)
        if (chief->holders[rank].ticket == chief->tickets.opened)
            world->pods[rank].released_line = chief->holders[rank].line;
    trace(world, &world->pods[0], "the barrier opens for %zu", released);
    /* After a failure, ranks that all wait start together, whichever commands they have. */
    if (world->is_out_of_step)
        return;
    for (size_t rank = 0; released == world->scenario.size && rank < released; rank++)
        world->is_out_of_step |= chief->holders[rank].line != chief->holders[0].line;
    require(
        world, released == world->scenario.size || (have_all_failed && have_others_run),
        "the barrier opens for every rank, or for failed or late ranks beside those that have run");
}

void check_verdict(const struct world *world)
{
    const struct scenario *scenario = &world->scenario;
    const Diagnosis *verdict = chief_diagnosis(&world->chief);
    const Group *cause = verdict->cause;
    bool is_calm = !world->was_disturbed && !scenario->trouble_percent;
    require(world, !cause || !scenario->is_healthy || !is_calm, "a healthy job has no cause");
    if (!cause || !HAS(cause, member))
        return;
    require(world, cause->kind != KIND(EXCEPTION) || world->pods[cause->member].has_raised,
            "only a rank that raised is said to have raised");
    require(world, cause->kind != KIND(UNKNOWN) || !is_calm,
            "a failed command's evidence reaches the chief with its outcome");
}

void check_start(const struct world *world, const struct pod *pod)
{
    if (!world->scenario.has_barrier)
        return;
    require(world, pod->released_command == pod->run.command.id,
            "a command starts only after the barrier has opened for it");
    for (size_t rank = 0; world->scenario.is_healthy && rank < world->scenario.size; rank++)
        require(world, world->pods[rank].launched >= pod->launched,
                "no command of a chain starts before every rank has reached it");
}

bool is_awaited_by(const struct pod *pod, const struct pod *peer)
{
    return pod->run.stage == RUN_WAITING && pod->launched == peer->launched;
}

void check_liveness(struct world *world)
{
    bool is_any_waiting = false, are_all_here = true;
    for (const struct pod *pod = world->pods; pod < world->pods + world->scenario.size; pod++) {
        is_any_waiting |= pod->run.stage == RUN_WAITING;
        are_all_here &= pod->launched == world->pods[0].launched &&
                        (pod->run.stage == RUN_WAITING || pod->run.stage == RUN_RUNNING);
    }
    if (!is_any_waiting || !are_all_here)
        world->deadlocked_at = 0;
    else if (!world->deadlocked_at)
        world->deadlocked_at = world->now;
    require(world, !world->deadlocked_at || world->now < world->deadlocked_at + LONGEST_DEADLOCK,
            "no command waits for a peer that is waiting for it");
}

void check_member(const struct world *world, const struct pod *pod)
{
    const struct scenario *scenario = &world->scenario;
    if (!scenario->is_healthy || world->was_disturbed || scenario->trouble_percent)
        return;
    require(world, pod->member.replica.roster.first_failure.rank == NO_RANK,
            "no member of a healthy job knows of a failure, though its chief may finish first");
}

static const struct run *job_run(const struct world *world)
{
    return store_find(&world->store, world->pods[0].placement.job);
}

static bool is_recorded_finished(const struct world *world)
{
    return job_run(world) && run_part(job_run(world), PART_RUN)->status == RUN_STATUS(FINISHED);
}

static size_t finished_attempts(const struct world *world)
{
    const struct part_list *attempts = &job_run(world)->parts[PART_ATTEMPT];
    size_t count = 0;
    for (size_t i = 0; i < attempts->count; i++)
        count += attempts->items[i]->status == ATTEMPT_STATUS(FINISHED);
    return count;
}

void check_last_record(const struct world *world)
{
    /* With no barrier, a chief cannot wait for a member that has fallen silent. */
    bool may_miss_member =
        !world->scenario.has_barrier && (world->was_disturbed || world->scenario.trouble_percent);
    if (!world->scenario.is_healthy || may_miss_member)
        return;
    require(world, is_recorded_finished(world),
            "each command of a healthy job is recorded FINISHED");
    require(world, job_run(world)->parts[PART_ATTEMPT].count == 1 && finished_attempts(world) == 1,
            "an embedded chief of a healthy job records one attempt");
}

/* After a failure, ranks may be at different commands, or a new chief may not know of it. */
bool must_finish(const struct scenario *scenario)
{
    return scenario->is_healthy ||
           (scenario->chain == 1 && !scenario->is_embedded && !scenario->chief_restarts);
}

void check_end(const struct world *world)
{
    const struct scenario *scenario = &world->scenario;
    if (!must_finish(scenario))
        return;
    for (size_t rank = 0; rank < scenario->size; rank++)
        require(world, world->pods[rank].done == scenario->chain,
                "every command starts in the end");
    require(world, is_recorded_finished(world) || (scenario->is_embedded && !scenario->has_barrier),
            "a job that finishes is recorded FINISHED");
    if (!scenario->has_barrier)
        return;
    require(world, !scenario->is_healthy || world->openings == scenario->chain,
            "a healthy job starts each command once");
    if (scenario->is_embedded)
        return;
    require(world, world->chief.roster.attempt == world->openings,
            "the number of attempts is the number of times that commands started");
    if (scenario->chief_restarts && !scenario->has_disk)
        return;
    require(world, job_run(world)->parts[PART_ATTEMPT].count == world->openings,
            "the run records an attempt for each time that commands started");
    require(world, !scenario->is_healthy || finished_attempts(world) == world->openings,
            "every attempt of a healthy job is recorded FINISHED");
}
