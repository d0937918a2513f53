/* The chief's events. Check-ins are in check_in.c; here are the ones that time and silence make. */
#include "roster/chief.h"

#include <stdlib.h>

#include "rules.h"

#define BACKLOG_RECHECK (50 * MILLISECOND)

void chief_init(struct chief *chief, const struct placement *placement, uint64_t instance,
                uint64_t lost_after)
{
    struct buf lost_detail = {0};
    buf_puts(&lost_detail, "lost after ");
    buf_add_duration(&lost_detail, lost_after);
    buf_puts(&lost_detail, " of silence");
    *chief = (struct chief){.holders = xcalloc(placement->expected, sizeof *chief->holders),
                            .coordinator = xstrdup(placement->coordinator),
                            .lost_detail = buf_take(&lost_detail),
                            .instance = instance,
                            .lost_after = lost_after,
                            .members_are_processes = placement->is_process,
                            .comparison = comparison_new(placement->expected),
                            .judging.is_stale = true,
                            .certain_failure.rank = NO_RANK,
                            .broadcast_revision = 1};
    roster_init(&chief->roster, placement->job, placement->expected);
    chief->roster.job_uid = xstrdup(placement->job_uid);
}

void chief_free(struct chief *chief)
{
    reports_free(chief);
    roster_free(&chief->roster);
    kept_set(&chief->steps.unrecorded, NULL);
    failure_clear(&chief->certain_failure);
    buf_free(&chief->missing.text);
    buf_free(&chief->obstacles.text);
    buf_free(&chief->last_failure);
    free(chief->holders);
    free(chief->timings);
    free(chief->coordinator);
    free(chief->lost_detail);
}

void chief_take_names(struct chief *chief, const struct placement *placement,
                      struct host_list nodes)
{
    replace_text(&chief->coordinator, placement->coordinator);
    chief->nodes = nodes;
    chief->members_are_processes = placement->is_process;
    chief->missing.text.size = chief->obstacles.text.size = 0;
}

/* The chief is never asked to sleep longer, so that waking late shows that it was itself paused. */
static uint64_t longest_sleep(const struct chief *chief)
{
    return chief->lost_after / 3;
}

static void wake_by(struct chief *chief, uint64_t due, uint64_t now)
{
    if (due > now + longest_sleep(chief))
        due = now + longest_sleep(chief);
    if (!chief->wake_at || due < chief->wake_at)
        chief->wake_at = due;
}

/* Present, or so before the chief restarted. */
static bool is_expected_to_speak(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    enum member_state state = chief->roster.members[rank].state;
    return rank && (state == MEMBER_PRESENT ||
                    (state == MEMBER_ABSENT && holder->heard_at && !holder->instance));
}

/* The silence was our own, so every member's time starts again. */
static void forgive_silence(struct chief *chief, uint64_t now)
{
    if (now - chief->wake_at >= chief->lost_after - longest_sleep(chief))
        chief_note_gap(chief, 0, now - chief->wake_at);
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        holder->detached_at = holder->detached_at ? now : 0;
        if (!is_expected_to_speak(chief, rank))
            continue;
        holder->heard_at = now;
        holder->dropped_at = holder->dropped_at ? now : 0;
    }
    chief->wake_at = now;
}

/* When we give up on the rank if we hear no more, or 0 for never. */
static uint64_t deadline_of(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    if (holder->detached_at)
        return holder->detached_at + chief->lost_after;
    if (!is_expected_to_speak(chief, rank))
        return 0;
    return failures_may_have_vanished(chief, rank) ? holder->dropped_at + VANISH_GRACE
                                                   : holder->heard_at + chief->lost_after;
}

static void give_up_on(struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    if (holder->detached_at) /* Its sidecar is here, so its state stays. */
        failures_presume(chief, rank, chief->roster.members[rank].state,
                         "its rollcall run was lost when its sidecar restarted",
                         holder->detached_at);
    else if (chief->phase == PHASE_FINISHED) /* A sidecar came back idle, and went again. */
        tally_set_state(chief, rank, MEMBER_LOST);
    else if (failures_may_have_vanished(chief, rank))
        failures_presume(chief, rank, MEMBER_FAILED, VANISHED_DETAIL, holder->heard_at);
    else
        failures_presume(chief, rank, MEMBER_LOST, chief->lost_detail, holder->heard_at);
}

static void expire(struct chief *chief, uint64_t now)
{
    chief->wake_at = 0;
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        uint64_t due = deadline_of(chief, rank);
        if (due && due <= now)
            give_up_on(chief, rank);
        if ((due = deadline_of(chief, rank)))
            wake_by(chief, due, now);
    }
}

/* There is no more time to wait for a member that fell silent before the first failure. */
static void conclude(struct chief *chief)
{
    for (long rank; (rank = failures_suspect(chief)) != NO_RANK;)
        failures_presume(chief, (size_t)rank, MEMBER_LOST,
                         "lost, and still silent when the chief stopped",
                         chief->holders[rank].heard_at);
}

static void watch(struct chief *chief, size_t rank, uint64_t now)
{
    uint64_t due = deadline_of(chief, rank);
    if (due)
        wake_by(chief, due, now);
}

struct chief_actions chief_step(struct chief *chief, const struct chief_event *event, uint64_t now)
{
    uint64_t broadcast = chief->broadcast_revision, state = chief->state_revision;
    chief->now = now;
    chief->began_at = chief->began_at ? chief->began_at : now;
    if (chief->wake_at && now > chief->wake_at + longest_sleep(chief))
        forgive_silence(chief, now);

    switch (event->type) {
    case CHIEF_CHECK_IN:
        check_in_apply(chief, event, now);
        watch(chief, event->check_in->rank, now);
        break;
    case CHIEF_REFUSAL:
        admission_note_refusal(chief, event->check_in);
        break;
    case CHIEF_DISCONNECT:
        chief->holders[event->rank].dropped_at = now;
        if (event->hung_up)
            chief->holders[event->rank].heard_at = now;
        tally_recount(chief, event->rank);
        watch(chief, event->rank, now);
        break;
    case CHIEF_TICK:
        /* A member whose check-in waits its turn has not been silent. */
        if (event->has_backlog)
            chief->wake_at = now + BACKLOG_RECHECK;
        else
            expire(chief, now);
        break;
    case CHIEF_STOP:
        conclude(chief);
        break;
    }
    barrier_settle(chief, now);
    /* Any of the check-ins that wait may hold evidence, so the verdict cannot be final yet. */
    if (event->has_backlog)
        chief->verdicts.last_evidence_at = now;
    reports_update(chief, chief->broadcast_revision != broadcast || !chief_diagnosis(chief),
                   event->type == CHIEF_STOP);
    if (chief->judging.due)
        wake_by(chief, chief->judging.due, now);

    bool has_broadcast = chief->broadcast_revision != broadcast;
    bool has_changed = chief->state_revision != state;
    return (struct chief_actions){.record_now = has_broadcast,
                                  .record_soon = has_changed || chief->gaps.count,
                                  .review_replies = has_broadcast || has_changed,
                                  .wake_at = chief->wake_at};
}

bool chief_may_stop(const struct chief *chief)
{
    /* A launcher may be waiting for our exit to end the others, which then hang for want of us. */
    if (chief->holders[0].is_embedded && chief->roster.members[0].state == MEMBER_FAILED)
        return chief_diagnosis(chief)->is_final && chief_has_informed_all(chief);
    if (chief->restart.is_wanted && !chief_has_informed_all(chief))
        return false;
    /* Any command that waits is waiting for our successor. */
    if (chief->holders[0].is_embedded && chief->tally[TRAIT_DONE] == chief->roster.expected)
        return true;
    /* If our own work succeeded, a member that is only presumed to have failed may be back. */
    bool is_only_presumed = chief->phase == PHASE_RUNNING &&
                            chief->roster.first_failure.rank != NO_RANK &&
                            chief->roster.members[0].state == MEMBER_FINISHED;
    return !chief->roster.counts[MEMBER_PRESENT] && !is_only_presumed;
}
