/*
 * The barrier, and the attempts that it begins.
 *
 * It opens in two steps. When the rule allows a start, the chief offers a ticket. When every
 * waiting command has accepted it, which also shows that each is alive, all are released. A command
 * keeps its ticket, so a chief that restarts half-way can tell a command that was released from the
 * next one in a chain. Each rank's traits are tallied, so a check-in costs the same in any job.
 */
#include <inttypes.h>

#include "rules.h"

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
        [TRAIT_ACCEPTED] = is_waiting && holder->ticket && holder->ticket == chief->offered_ticket,
        [TRAIT_READY] = is_ready,
        [TRAIT_REJOINABLE] = is_ready || is_finished || (is_present && is_under_way),
        [TRAIT_UNANSWERED] = rank && !holder->is_wait &&
                             (holder->stage == STAGE_RELEASED ||
                              (state == MEMBER_LOST && holder->presumed_unanswered)),
        [TRAIT_RUNNING] = is_running,
        [TRAIT_AWAITED] = is_awaited,
        [TRAIT_DONE] = is_finished || holder->is_foreign || (is_awaited && holder->has_finished),
        [TRAIT_WILL_STOP] = is_running && !is_ready && holder->stops_on_failure,
        [TRAIT_UNHELD] = is_running && holder->skips_barrier,
    };
    unsigned traits = 0;
    for (enum trait trait = 0; trait < TRAITS; trait++)
        traits |= (unsigned)has[trait] << trait;
    return traits;
}

void barrier_recount(struct chief *chief, size_t rank)
{
    struct rank_holder *holder = &chief->holders[rank];
    unsigned traits = traits_of(chief, rank), changed = traits ^ holder->traits;
    for (enum trait trait = 0; changed && trait < TRAITS; trait++)
        chief->tally[trait] =
            chief->tally[trait] + (traits >> trait & 1) - (holder->traits >> trait & 1);
    holder->traits = traits;
    if (changed & ~(1U << TRAIT_ACCEPTED | 1U << TRAIT_UNANSWERED))
        chief->state_revision = ++chief->roster.revision;
    /* Members must know whether a chief that falls silent had a command running. */
    chief->broadcast_revision += !rank && changed >> TRAIT_RUNNING & 1;
}

static void recount_all(struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        barrier_recount(chief, rank);
}

/* The chief's own state is broadcast: by it members tell an ending from a vanishing. */
void barrier_set_state(struct chief *chief, size_t rank, enum member_state state)
{
    bool was_complete = roster_is_complete(&chief->roster);
    roster_set_state(&chief->roster, rank, state);
    chief->state_revision = chief->roster.revision;
    chief->broadcast_revision += rank == 0 || was_complete != roster_is_complete(&chief->roster);
    barrier_recount(chief, rank);
}

static void remember_how_attempt_ended(struct chief *chief)
{
    chief->last_failure.size = 0;
    if (chief->roster.first_failure.rank != NO_RANK)
        failure_describe(&chief->last_failure, &chief->roster.first_failure);
    for (size_t rank = 0; !chief->last_failure.size && rank < chief->roster.expected; rank++)
        if (chief->holders[rank].has_failed)
            buf_printf(&chief->last_failure, "Rank %zu failed while there was no chief.", rank);
}

static void begin_attempt(struct chief *chief, uint64_t attempt, uint64_t now)
{
    struct roster *roster = &chief->roster;
    if (attempt != roster->attempt) {
        casefile_close(chief);
        remember_how_attempt_ended(chief);
    }
    blame_clear(chief);
    for (size_t rank = 0; rank < roster->expected; rank++)
        chief->holders[rank].starts++;
    chief->begun_attempt = roster->attempt = attempt;
    casefile_reopen(chief);
    chief->attempt_began_at = now;
    chief->phase = PHASE_RUNNING;
    chief->next_start = NEXT_IS_NEW;
    chief->state_revision = ++roster->revision;
    chief->broadcast_revision++;
}

static const struct rank_holder *running_holder(const struct chief *chief)
{
    for (size_t rank = chief->roster.expected; rank-- > 0;)
        if (holder_is_running(&chief->holders[rank]))
            return &chief->holders[rank];
    return NULL;
}

/* Whether a waiting command belongs with the one that `peer` runs, and not with the next. */
static bool belongs_with(const struct chief *chief, size_t rank, const struct rank_holder *peer)
{
    const struct rank_holder *holder = &chief->holders[rank], *own = &chief->holders[0];
    if (holder->has_failed || (!rank && holder->line && holder->line == chief->unfinished_line))
        return true;
    /* Each command of a chain brings a new embedded chief, so this one may follow a success. */
    if (holder->has_finished || (!rank && holder->is_embedded))
        return peer && holder_is_catching_up(holder, holder->line, peer);
    /* A new `run` does not know what ran before it. Where ranks share their words, those tell. */
    bool do_words_differ_by_rank = peer && (peer == own || peer->line != own->line);
    return !holder->is_embedded || do_words_differ_by_rank || holder->line == own->line ||
           (peer && holder->line == peer->line);
}

static bool may_rejoin(const struct chief *chief)
{
    bool will_others_stop = chief->tally[TRAIT_WILL_STOP] && chief->certain_failure.rank != NO_RANK;
    if (chief->tally[TRAIT_REJOINABLE] < chief->roster.expected || will_others_stop)
        return false;
    const struct rank_holder *peer = running_holder(chief);
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        if (chief->holders[rank].traits >> TRAIT_WAITING & 1 && !belongs_with(chief, rank, peer))
            return false;
    return true;
}

static bool rule_allows_start(const struct chief *chief)
{
    return chief->tally[TRAIT_WAITING] &&
           (chief->tally[TRAIT_READY] == chief->roster.expected || may_rejoin(chief));
}

static void offer_ticket(struct chief *chief)
{
    uint64_t attempt = chief->roster.attempt + (chief->next_start != NEXT_ADOPTS);
    uint64_t ticket = rule_allows_start(chief) ? attempt << 32 | (uint32_t)chief->instance : 0;
    if (ticket == chief->offered_ticket)
        return;
    chief->offered_ticket = ticket;
    chief->broadcast_revision += ticket != 0;
    recount_all(chief);
}

static void open_barrier(struct chief *chief, uint64_t now)
{
    uint64_t ticket = chief->opened_ticket = chief->offered_ticket;
    chief->offered_ticket = chief->inherited_ticket = 0;
    begin_attempt(chief, ticket_attempt(ticket), now);
    chief->has_commands = true;
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        if (!(holder->traits >> TRAIT_READY & 1))
            continue;
        holder->counted_command = holder->command;
        holder->ticket = ticket;
        if (holder->stage == STAGE_WAITING) {
            holder->stage = STAGE_RELEASED;
            holder->first_attempt = chief->roster.attempt;
            holder->has_failed = holder->has_finished = false;
        }
    }
    recount_all(chief);
}

/* Without `run` nothing says when work starts, so a complete roster has to stand for it. */
static bool has_work_started(const struct chief *chief)
{
    const struct roster *roster = &chief->roster;
    bool are_all_others_to_come =
        roster_count_here(roster) + roster->counts[MEMBER_ABSENT] == roster->expected;
    return (roster_is_complete(roster) && !chief->tally[TRAIT_AWAITED]) ||
           (chief->tally[TRAIT_UNHELD] && are_all_others_to_come);
}

static void begin_without_barrier(struct chief *chief, uint64_t now)
{
    bool was_resumed = chief->next_start == NEXT_RESUMES;
    begin_attempt(chief, chief->roster.attempt + (chief->next_start == NEXT_IS_NEW), now);
    chief->has_commands = was_resumed;
}

void barrier_settle(struct chief *chief, uint64_t now)
{
    const size_t *tally = chief->tally;
    if (chief->phase == PHASE_RUNNING && !chief->has_commands && !tally[TRAIT_RUNNING] &&
        tally[TRAIT_WAITING]) {
        chief->phase = PHASE_GATHERING;
        chief->next_start = NEXT_ADOPTS;
    }
    offer_ticket(chief);
    if (chief->offered_ticket && tally[TRAIT_ACCEPTED] == tally[TRAIT_WAITING])
        open_barrier(chief, now);
    else if (chief->phase == PHASE_GATHERING && has_work_started(chief))
        begin_without_barrier(chief, now);
    if (chief->phase != PHASE_RUNNING)
        return;

    /* Until now, a member could have told us of the one that an earlier chief made. */
    if (!chief->roster.job_uid && roster_is_complete(&chief->roster)) {
        chief->roster.job_uid = xasprintf("%014" PRIx64, chief->instance);
        chief->broadcast_revision++;
    }
    chief->has_commands |= tally[TRAIT_RUNNING] > 0;
    if (tally[TRAIT_DONE] == chief->roster.expected) {
        casefile_close(chief);
        chief->phase = tally[TRAIT_WAITING] ? PHASE_GATHERING : PHASE_FINISHED;
        chief->broadcast_revision++;
    }
}

Grant chief_grant(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    Grant grant = ROLLCALL__V1__GRANT__INIT;
    grant.command = holder->command;
    /*
     * An embedded chief ends with its command, and a member that it had yet to release would then
     * start beside the chief's next one. So its own command is the last to go.
     */
    bool must_go_last = !rank && holder->is_embedded && chief->tally[TRAIT_UNANSWERED];
    bool is_counted = holder->command && holder->command == holder->counted_command;
    grant.is_released = is_counted && !must_go_last;
    grant.ticket = is_counted                            ? holder->ticket
                   : holder->traits >> TRAIT_WAITING & 1 ? chief->offered_ticket
                                                         : 0;
    return grant;
}
