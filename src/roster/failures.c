/*
 * The attempt's first failure.
 *
 * A failure that a member reports is certain. One that we infer from silence is only presumed: it
 * shows in the roster at once, and is taken back if the same work turns out to have gone on. So a
 * sidecar that was paused or restarted costs its job no attempt.
 */
#include "rules.h"

static struct failure presumed_failure(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    const struct member_row *member = &chief->roster.members[rank];
    return (struct failure){.rank = (long)rank,
                            .host = member->host,
                            .detail = (char *)holder->presumption,
                            .exit_status = {NO_CODE, 0},
                            .time_ns = holder->presumed_at,
                            .is_silence = member->state != MEMBER_FAILED};
}

static bool publish(struct chief *chief, const struct failure *failure)
{
    bool is_first = roster_note_failure(&chief->roster, failure);
    chief->broadcast_revision += is_first;
    return is_first;
}

static void find_first_again(struct chief *chief)
{
    roster_clear_failure(&chief->roster);
    chief->broadcast_revision++;
    publish(chief, &chief->certain_failure);
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct failure presumed = presumed_failure(chief, rank);
        if (chief->holders[rank].presumption)
            publish(chief, &presumed);
    }
}

static uint64_t within_attempt(const struct chief *chief, uint64_t time)
{
    return time > chief->attempt_began_at ? time : chief->attempt_began_at;
}

bool failures_may_have_vanished(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    return chief->roster.members[rank].state == MEMBER_PRESENT && holder->is_embedded &&
           holder->dropped_at;
}

void failures_record(struct chief *chief, struct failure failure)
{
    failure.time_ns = within_attempt(chief, failure.time_ns);
    failure.is_silence = false;
    failure_keep_earlier(&chief->certain_failure, &failure);
    chief->broadcast_revision += chief->phase != PHASE_GATHERING;
    chief->phase = PHASE_GATHERING;
    if (chief->next_start == NEXT_RESUMES)
        chief->next_start = NEXT_IS_NEW;
    if (!publish(chief, &failure))
        return;
    /* A `run` that dropped just before a failure is its likely cause, and gets no more grace. */
    for (size_t rank = 1; rank < chief->roster.expected; rank++)
        if (rank != (size_t)failure.rank && failures_may_have_vanished(chief, rank))
            failures_presume(chief, rank, MEMBER_FAILED, VANISHED_DETAIL,
                             chief->holders[rank].heard_at);
}

void failures_mark_failed(struct rank_holder *holder)
{
    bool was_waiting = holder->stage == STAGE_WAITING && !holder->is_wait;
    holder->has_failed |= !was_waiting && !holder->has_finished;
}

void failures_presume(struct chief *chief, size_t rank, enum member_state state, const char *why,
                      uint64_t last_well_at)
{
    struct rank_holder *holder = &chief->holders[rank];
    if (!holder->presumption) {
        holder->presumption = why;
        holder->presumed_at = within_attempt(chief, last_well_at);
        holder->presumed_command = holder_is_running(holder) ? holder->command : 0;
        holder->presumed_unanswered = holder->stage == STAGE_RELEASED;
    }
    holder->detached_at = 0;
    /* A dropped connection was evidence when it dropped, and its grace has counted as quiet. */
    uint64_t seen_at =
        state == MEMBER_FAILED && holder->dropped_at ? holder->dropped_at : chief->now;
    if (seen_at > chief->verdicts.last_evidence_at)
        chief->verdicts.last_evidence_at = seen_at;
    if (holder_is_running(holder))
        holder->stage = STAGE_ENDED;
    chief->roster.members[rank].exit_status = (struct exit_status){NO_CODE, 0};
    tally_set_state(chief, rank, state);
    struct failure failure = presumed_failure(chief, rank);
    publish(chief, &failure);
}

void failures_confirm(struct chief *chief, size_t rank)
{
    struct rank_holder *holder = &chief->holders[rank];
    struct failure failure = presumed_failure(chief, rank);
    holder->presumption = NULL;
    reports_note_end(chief, rank, failure.exit_status, failure.detail,
                     holder->stage != STAGE_WAITING || holder->is_wait, failure.time_ns);
    failures_mark_failed(holder);
    failures_record(chief, failure);
    if (chief->roster.first_failure.rank == (long)rank)
        find_first_again(chief);
}

void failures_retract(struct chief *chief, size_t rank)
{
    chief->holders[rank].presumption = NULL;
    if (chief->roster.first_failure.rank == (long)rank)
        find_first_again(chief);
}

void failures_clear(struct chief *chief)
{
    failure_clear(&chief->certain_failure);
    roster_clear_failure(&chief->roster);
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        chief->holders[rank].presumption = NULL;
}

long failures_suspect(const struct chief *chief)
{
    const struct failure *first = &chief->roster.first_failure;
    for (size_t rank = 1; first->rank != NO_RANK && rank < chief->roster.expected; rank++) {
        const struct rank_holder *holder = &chief->holders[rank];
        if (chief->roster.members[rank].state == MEMBER_PRESENT && holder->dropped_at &&
            holder->heard_at < first->time_ns)
            return (long)rank;
    }
    return NO_RANK;
}
