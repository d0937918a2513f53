/*
 * The barrier, and the attempts that it begins.
 *
 * It opens in two steps. When the rule allows a start, the chief offers a ticket. When every
 * waiting command has accepted it, which also shows that each is alive, all are released. A command
 * keeps its ticket, so a chief that restarts half-way can tell a command that was released from the
 * next one in a chain.
 */
#include <inttypes.h>

#include "rules.h"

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
        reports_close(chief);
        remember_how_attempt_ended(chief);
        verdicts_remember(&chief->verdicts, chief->verdicts.previous.message);
        chief->restart = (struct restart_word){chief->restart.is_wanted};
    }
    failures_clear(chief);
    for (size_t rank = 0; rank < roster->expected; rank++)
        chief->holders[rank].starts++;
    chief->begun_attempt = roster->attempt = attempt;
    timing_begin_attempt(chief);
    reports_reopen(chief);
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
    if (chief->tally[TRAIT_RESTARTING])
        return chief->tally[TRAIT_WAITING] == chief->roster.expected &&
               chief->restart.decision != RESTART(NONE);
    return chief->tally[TRAIT_WAITING] &&
           (chief->tally[TRAIT_READY] == chief->roster.expected || may_rejoin(chief));
}

static void offer_ticket(struct chief *chief)
{
    uint64_t attempt = chief->roster.attempt + (chief->next_start != NEXT_ADOPTS);
    uint64_t ticket = rule_allows_start(chief) ? attempt << 32 | (uint32_t)chief->instance : 0;
    if (ticket == chief->tickets.offered)
        return;
    chief->tickets.offered = ticket;
    chief->broadcast_revision += ticket != 0;
    tally_recount_all(chief);
}

static void open_barrier(struct chief *chief, uint64_t now)
{
    uint64_t ticket = chief->tickets.opened = chief->tickets.offered;
    chief->tickets.offered = chief->tickets.inherited = 0;
    chief->restart = (struct restart_word){chief->restart.is_wanted};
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
    tally_recount_all(chief);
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

/* The rank that failed has run another command to a good end, too briefly to be seen running. */
static bool has_missed_retry(const struct chief *chief)
{
    long rank = chief->certain_failure.rank;
    return rank != NO_RANK && chief->tally[TRAIT_DONE] == chief->roster.expected &&
           !chief->tally[TRAIT_WAITING] && chief->holders[rank].uses_run &&
           chief->roster.members[rank].state == MEMBER_FINISHED;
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
    if (chief->tickets.offered && tally[TRAIT_ACCEPTED] == tally[TRAIT_WAITING])
        open_barrier(chief, now);
    else if (chief->phase == PHASE_GATHERING && has_work_started(chief))
        begin_without_barrier(chief, now);
    else if (chief->phase == PHASE_RUNNING && has_missed_retry(chief))
        begin_attempt(chief, chief->roster.attempt + 1, now);
    if (chief->phase != PHASE_RUNNING)
        return;

    /* Until now, a member could have told us of the one that an earlier chief made. */
    if (!chief->roster.job_uid && roster_is_complete(&chief->roster)) {
        chief->roster.job_uid = xasprintf("%014" PRIx64, chief->instance);
        chief->broadcast_revision++;
    }
    chief->has_commands |= tally[TRAIT_RUNNING] > 0;
    if (tally[TRAIT_DONE] == chief->roster.expected) {
        reports_close(chief);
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
                   : holder->traits >> TRAIT_WAITING & 1 ? chief->tickets.offered
                                                         : 0;
    return grant;
}
