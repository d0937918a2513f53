/* Each rank's traits are tallied as they change, so a check-in costs the same in any job. */
#include "rules.h"

#define GATHERING_PER_MEMBER (25 * UINT64_C(1000))

static unsigned traits_of(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    enum member_state state = chief->roster.members[rank].state;
    bool is_present = state == MEMBER_PRESENT, is_finished = state == MEMBER_FINISHED;
    bool is_waiting = is_present && holder->stage == STAGE_WAITING && !holder->is_wait;
    bool is_under_way = holder->stage == STAGE_RELEASED || holder->stage == STAGE_STARTED;
    /* Work that starts without our word counts once, even if it has already finished. */
    bool is_uncounted = holder->stage != STAGE_NONE && holder->command != holder->counted_command;
    bool is_ready = holder->is_foreign ||
                    (is_uncounted && (is_finished || (is_present && holder->stage != STAGE_ENDED)));
    bool is_running = is_present && holder_is_running(holder);
    bool is_awaited = is_present && holder->uses_run && !is_under_way;

    const bool has[TRAITS] = {
        [TRAIT_WAITING] = is_waiting,
        [TRAIT_ACCEPTED] = is_waiting && holder->ticket && holder->ticket == chief->tickets.offered,
        [TRAIT_READY] = is_ready,
        [TRAIT_REJOINABLE] = is_ready || is_finished || (is_present && is_under_way),
        [TRAIT_UNANSWERED] = rank && !holder->is_wait &&
                             (holder->stage == STAGE_RELEASED ||
                              (state == MEMBER_LOST && holder->presumed_unanswered)),
        [TRAIT_RUNNING] = is_running,
        [TRAIT_AWAITED] = is_awaited,
        [TRAIT_DONE] = is_finished || holder->is_foreign || (is_awaited && holder->has_finished),
        [TRAIT_WILL_STOP] = is_running && !is_ready && holder->stops_on_failure,
        [TRAIT_RESTARTING] = is_waiting && holder->is_restart,
        [TRAIT_UNHELD] = is_running && holder->skips_barrier,
    };
    unsigned traits = 0;
    for (enum trait trait = 0; trait < TRAITS; trait++)
        traits |= (unsigned)has[trait] << trait;
    return traits;
}

void tally_recount(struct chief *chief, size_t rank)
{
    struct rank_holder *holder = &chief->holders[rank];
    unsigned traits = traits_of(chief, rank), changed = traits ^ holder->traits;
    for (enum trait trait = 0; changed && trait < TRAITS; trait++)
        chief->tally[trait] =
            chief->tally[trait] + (traits >> trait & 1) - (holder->traits >> trait & 1);
    holder->traits = traits;
    if (changed & ~(1U << TRAIT_ACCEPTED | 1U << TRAIT_UNANSWERED))
        chief->state_revision = ++chief->roster.revision;
    struct member_row *row = &chief->roster.members[rank];
    row->is_waiting = traits >> TRAIT_WAITING & 1;
    if (changed >> TRAIT_WAITING & 1)
        row->revision = chief->roster.revision;
    /* Members must know whether a chief that falls silent had a command running. */
    chief->broadcast_revision += !rank && changed >> TRAIT_RUNNING & 1;
}

void tally_recount_all(struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        tally_recount(chief, rank);
}

/* The chief's own state is broadcast: by it members tell an ending from a vanishing. */
void tally_set_state(struct chief *chief, size_t rank, enum member_state state)
{
    bool was_complete = roster_is_complete(&chief->roster);
    roster_set_state(&chief->roster, rank, state);
    chief->state_revision = chief->roster.revision;
    chief->broadcast_revision += rank == 0 || was_complete != roster_is_complete(&chief->roster);
    tally_recount(chief, rank);
}

uint64_t chief_gathering_time(const struct chief *chief)
{
    size_t members = chief->roster.expected;
    return members > LARGE_JOB_MEMBERS ? members * GATHERING_PER_MEMBER : 0;
}

void chief_note_gap(struct chief *chief, size_t rank, uint64_t length)
{
    if (chief->phase != PHASE_RUNNING)
        return;
    if (!chief->gaps.count++)
        chief->gaps.first_rank = rank;
    if (length > chief->gaps.longest)
        chief->gaps.longest = length;
}
