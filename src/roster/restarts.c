/*
 * Whether the commands start again after a failure. A word for all is taken back if a member then
 * goes, and a word for none stands until the next attempt. It is the barrier that keeps a restart
 * whole: a command that is one starts only when every rank has one waiting.
 */
#include <stdio.h>

#include "rules.h"

/* A helper that was killed is back within this time. */
#define RETURN_TIME (2 * SECOND)

void restarts_take_check_in(struct chief *chief, const CheckIn *check_in)
{
    struct rank_holder *holder = &chief->holders[check_in->rank];
    const Command *command = check_in->report->command;
    bool may_restart = command && command->may_restart;
    chief->judging.is_stale |= holder->may_restart != may_restart;
    holder->may_restart = may_restart;
    holder->is_restart = command && command->restarts;
    chief->restart.is_wanted |= may_restart || holder->is_restart;
}

static bool has_gone(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    enum member_state state = chief->roster.members[rank].state;
    if (!holder->instance)
        return chief->now > chief->began_at + chief->lost_after || holder->presumption;
    if (holder->presumption || state == MEMBER_LEFT || state == MEMBER_LOST)
        return true;
    return rank && (chief->now > holder->heard_at + chief->lost_after ||
                    (holder->is_embedded && holder->dropped_at &&
                     chief->now > holder->dropped_at + RETURN_TIME));
}

static void announce(struct chief *chief, Rollcall__V1__Restart__Decision decision)
{
    chief->broadcast_revision += decision != chief->restart.decision;
    chief->restart.decision = decision;
}

static void decide_by_members(struct chief *chief)
{
    bool are_all_heard = true;
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        const struct rank_holder *holder = &chief->holders[rank];
        const char *obstacle = has_gone(chief, rank)                      ? "has gone"
                               : holder->instance && !holder->may_restart ? "will not restart"
                                                                          : NULL;
        are_all_heard &= holder->instance != 0;
        if (obstacle) {
            snprintf(chief->restart.obstacle, sizeof chief->restart.obstacle, "member %zu %s", rank,
                     obstacle);
            announce(chief, RESTART(NONE));
            return;
        }
    }
    if (are_all_heard)
        announce(chief, RESTART(ALL));
}

static bool has_any_command_ended(const struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        if (chief->holders[rank].report.has_ended)
            return true;
    return false;
}

bool restarts_decide(struct chief *chief, const Diagnosis *diagnosis)
{
    if (!chief->restart.is_wanted || chief->restart.decision == RESTART(NONE))
        return false;
    bool is_over = diagnosis->is_final && (!diagnosis->is_presumed || has_any_command_ended(chief));
    /* A chief that has restarted may learn only from the commands that the last one had decided. */
    bool is_under_way = chief->restart.decision == RESTART(ALL) || chief->tally[TRAIT_RESTARTING];
    if (diagnosis->state == DIAGNOSIS_STATE(STOPPED) ||
        (is_over && !is_under_way &&
         (!diagnosis->advice || diagnosis->advice->action != ACTION(RETRY))))
        announce(chief, RESTART(NONE));
    else if (is_over || is_under_way)
        decide_by_members(chief);
    return (is_over || is_under_way) && chief->restart.decision != RESTART(NONE);
}

Restart *chief_restart(const struct chief *chief, struct arena *arena)
{
    if (!chief->restart.decision)
        return NULL;
    Restart *restart = message_new(OUR_TYPE(restart), arena);
    restart->decision = chief->restart.decision;
    restart->obstacle = arena_strdup(arena, chief->restart.obstacle);
    return restart;
}
