#include "lone_exits.h"

#include "base/clock.h"
#include "evidence/exceptions.h"

/* A program that failed longer than this before its command did is not why the command did. */
#define LONGEST_WAY_OUT (3 * SECOND)
/* A framework takes its time to exit, and so does a launcher around it. */
#define LONGEST_TEARDOWN (10 * SECOND)

/* How soon after its failure a command ends, if this program was the command's work; else 0. */
static uint64_t teardown_of(const Observation *observation)
{
    if (observation->n_versions)
        return LONGEST_TEARDOWN;
    return observation->exit->is_piped ? LONGEST_WAY_OUT : 0;
}

void lone_exits_take(struct lone_exits *exits, const Observation *observation, uint64_t wall_time)
{
    const Exit *exit = observation->exit;
    if (!exit)
        return;
    exits->has_framework_succeeded |= exit->is_last && !exit->code && observation->n_versions;
    if (!exit->n_chain || observation->has_joined || observation->world_size)
        return;
    exits->last_teardown = teardown_of(observation);
    AUTO_ARENA struct arena arena = {0};
    kept_set(&exits->last_exception, finding_of_exit(exit, wall_time, &arena));
}

bool lone_exits_ended_work(const struct lone_exits *exits, const Observation *observation,
                           uint64_t age)
{
    return !observation->world_size && !exits->has_framework_succeeded &&
           age < teardown_of(observation);
}

Finding *lone_exits_cause(const struct lone_exits *exits, int exit_code, uint64_t wall_time,
                          struct arena *arena)
{
    if (!exits->last_exception.message)
        return NULL;
    Finding *last = message_copy(exits->last_exception.message, arena);
    uint64_t age = wall_time - last->time_ns;
    last->ended_work = !exits->has_framework_succeeded && age < exits->last_teardown;
    bool is_cause =
        (last->exit_code == exit_code && age < LONGEST_WAY_OUT) || (last->ended_work && !exit_code);
    return is_cause ? last : NULL;
}

void lone_exits_free(struct lone_exits *exits)
{
    kept_set(&exits->last_exception, NULL);
}
