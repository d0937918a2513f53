#include "roster/chief.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

void chief_init(struct chief *chief, const char *job, size_t expected, uint64_t instance,
                uint64_t lost_after)
{
    *chief = (struct chief){.holders = xcalloc(expected, sizeof *chief->holders),
                            .instance = instance,
                            .lost_after = lost_after,
                            .returned_suspect = NO_RANK,
                            .broadcast_revision = 1};
    roster_init(&chief->roster, job, expected);
}

void chief_free(struct chief *chief)
{
    roster_free(&chief->roster);
    buf_free(&chief->missing_text);
    buf_free(&chief->last_failure);
    free(chief->holders);
}

static void announce(struct chief *chief)
{
    chief->broadcast_revision++;
    if (chief->on_broadcast)
        chief->on_broadcast(chief->context);
}

/* The chief's own state is a headline: by it members tell an ending from a vanishing. */
static void set_state(struct chief *chief, size_t rank, enum member_state state)
{
    bool was_complete = roster_is_complete(&chief->roster);
    roster_set_state(&chief->roster, rank, state);
    chief->state_revision = chief->roster.revision;
    chief->broadcast_revision += rank == 0 || was_complete != roster_is_complete(&chief->roster);
}

static bool note_failure(struct chief *chief, struct failure failure)
{
    if (failure.time_ns < chief->attempt_began_at)
        failure.time_ns = chief->attempt_began_at;
    chief->phase = PHASE_GATHERING;
    return roster_note_failure(&chief->roster, &failure);
}

static bool give_up_on(struct chief *chief, size_t rank, enum member_state state, const char *why)
{
    struct member *member = &chief->roster.members[rank];
    member->exit_status = (struct exit_status){NO_CODE, 0};
    set_state(chief, rank, state);
    return note_failure(chief,
                        (struct failure){(long)rank, member->host, (char *)why, member->exit_status,
                                         chief->holders[rank].heard_at});
}

static bool note_vanished(struct chief *chief, size_t rank)
{
    return give_up_on(chief, rank, MEMBER_FAILED, VANISHED_DETAIL);
}

static bool note_lost(struct chief *chief, size_t rank)
{
    AUTO_BUF struct buf why = {0};
    buf_puts(&why, "lost after ");
    buf_add_duration(&why, chief->lost_after);
    buf_puts(&why, " of silence");
    return give_up_on(chief, rank, MEMBER_LOST, buf_text(&why));
}

static bool may_have_vanished(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    return chief->roster.members[rank].state == MEMBER_PRESENT && holder->is_embedded &&
           holder->dropped_at;
}

/* A run that dropped just before a failure is its likely cause, and gets no more grace. */
static void fail_member(struct chief *chief, const struct failure *failure)
{
    bool is_first = note_failure(chief, *failure);
    for (size_t rank = 1; is_first && rank < chief->roster.expected; rank++)
        if (may_have_vanished(chief, rank))
            note_vanished(chief, rank);
    if (is_first)
        announce(chief);
}

static void settle(struct chief *chief, uint64_t now)
{
    struct roster *roster = &chief->roster;
    if (chief->phase == PHASE_GATHERING && roster_is_complete(roster)) {
        chief->returned_suspect = NO_RANK;
        chief->last_failure.size = 0;
        if (roster->first_failure.rank != NO_RANK)
            failure_describe(&chief->last_failure, &roster->first_failure);
        roster_clear_failure(roster);
        roster->attempt++;
        roster->revision++;
        for (size_t rank = 0; rank < roster->expected; rank++)
            chief->holders[rank].starts++;
        chief->attempt_began_at = now;
        chief->phase = PHASE_RUNNING;
        announce(chief);
    }
    if (chief->phase == PHASE_RUNNING && roster->counts[MEMBER_FINISHED] == roster->expected) {
        chief->phase = PHASE_FINISHED;
        announce(chief);
    }
}

/* New work after all have finished is a new job under the old name, and needs everyone back. */
static void gather_anew(struct chief *chief)
{
    chief->phase = PHASE_GATHERING;
    for (size_t rank = 1; rank < chief->roster.expected; rank++)
        if (chief->roster.members[rank].state == MEMBER_FINISHED && chief->holders[rank].dropped_at)
            set_state(chief, rank, MEMBER_ABSENT);
}

/*
 * A process that was restarted has closed its connection, so a twin from the same place whose
 * predecessor is still connected is a duplicate.
 */
static bool may_take_over(const struct chief *chief, const struct check_in *check_in,
                          const char *ip)
{
    const struct member *member = &chief->roster.members[check_in->rank];
    const struct rank_holder *holder = &chief->holders[check_in->rank];
    if (!holder->instance)
        return true;
    bool is_restart = holder->dropped_at && holder->pod_fingerprint == check_in->pod_fingerprint &&
                      text_equal(member->ip, ip);
    /* While the rank is held, an outcome from elsewhere belongs to a pod that has been replaced. */
    bool is_vacant = member->state == MEMBER_LOST || member->state == MEMBER_LEFT;
    if (check_in->state != MEMBER_PRESENT)
        return (is_restart || (is_vacant && check_in->state != MEMBER_LEFT)) &&
               check_in->instance != holder->superseded_instance;
    if (member->state == MEMBER_PRESENT)
        return is_restart;
    return member->state != MEMBER_FINISHED || holder->dropped_at;
}

bool chief_admits(const struct chief *chief, const struct check_in *check_in, const char *ip,
                  struct error *err)
{
    const struct roster *roster = &chief->roster;
    if (!text_equal(check_in->job, roster->job))
        return fail(err, ERR_CONFLICT, "job: this is the chief of \"%.100s\", not of \"%.100s\"",
                    roster->job ? roster->job : "", check_in->job ? check_in->job : "");
    if (check_in->expected != roster->expected)
        return fail(err, ERR_CONFLICT, "expected: the chief counts %zu members, and this one %zu",
                    roster->expected, check_in->expected);
    const struct member *holder = &roster->members[check_in->rank];
    if (check_in->instance == chief->holders[check_in->rank].instance)
        return true;
    /* As in `run -- prepare && run -- train`: that one belongs with the chief's next command. */
    if (chief->holders[0].is_embedded && check_in->is_embedded && holder->state == MEMBER_FINISHED)
        return fail(err, ERR_CONFLICT,
                    "rank: %zu has finished, and the chief's command has not moved on",
                    check_in->rank);
    if (!may_take_over(chief, check_in, ip))
        return fail(err, ERR_CONFLICT, "rank: %zu is already held by %s at %s", check_in->rank,
                    holder->host ? holder->host : "another member", holder->ip);
    return true;
}

static uint64_t before(uint64_t now, uint64_t ago)
{
    return ago < now ? now - ago : 1;
}

static void take_holder(struct chief *chief, const struct check_in *check_in, const char *ip)
{
    struct member *member = &chief->roster.members[check_in->rank];
    struct rank_holder *holder = &chief->holders[check_in->rank];
    if (may_have_vanished(chief, check_in->rank) && note_vanished(chief, check_in->rank))
        announce(chief);
    if (chief_suspect(chief) == (long)check_in->rank)
        chief->returned_suspect = (long)check_in->rank;
    *holder = (struct rank_holder){.instance = check_in->instance,
                                   .superseded_instance = holder->instance,
                                   .pod_fingerprint = check_in->pod_fingerprint,
                                   .work_generation = check_in->work_generation,
                                   .first_attempt = holder->first_attempt,
                                   .is_embedded = check_in->is_embedded};
    replace_text(&member->host, check_in->host);
    snprintf(member->ip, sizeof member->ip, "%s", ip);
    member->revision = ++chief->roster.revision;
}

static void take_progress(struct chief *chief, const struct check_in *check_in, uint64_t now)
{
    struct member *member = &chief->roster.members[check_in->rank];
    if (!check_in->progress && check_in->has_progress == !!member->progress_ns)
        return;
    member->step = check_in->step;
    member->progress_ns = check_in->has_progress ? before(now, check_in->progress_ago) : 0;
    member->revision = ++chief->roster.revision;
}

static void take_state(struct chief *chief, const struct check_in *check_in, uint64_t now)
{
    struct member *member = &chief->roster.members[check_in->rank];
    struct rank_holder *holder = &chief->holders[check_in->rank];
    bool is_new_work = check_in->work_generation != holder->work_generation;
    holder->work_generation = check_in->work_generation;
    if (check_in->state == member->state && !is_new_work)
        return;
    if (chief->phase == PHASE_FINISHED && check_in->state == MEMBER_PRESENT &&
        check_in->work_generation)
        gather_anew(chief);
    if (check_in->state == MEMBER_PRESENT && (is_new_work || member->state != MEMBER_LOST))
        holder->first_attempt = chief->roster.attempt + (chief->phase != PHASE_RUNNING);
    member->exit_status = check_in->exit_status;
    set_state(chief, check_in->rank, check_in->state);
    if (check_in->state == MEMBER_FAILED)
        fail_member(chief,
                    &(struct failure){(long)check_in->rank, member->host, (char *)check_in->detail,
                                      check_in->exit_status, before(now, check_in->ended_ago)});
}

bool chief_check_in(struct chief *chief, const struct check_in *check_in, const char *ip,
                    uint64_t now, struct error *err)
{
    if (!chief_admits(chief, check_in, ip, err))
        return false;
    struct rank_holder *holder = &chief->holders[check_in->rank];
    bool is_new = check_in->instance != holder->instance;
    if (is_new)
        take_holder(chief, check_in, ip);
    holder->heard_at = now;
    holder->dropped_at = 0;
    if (check_in->sequence < holder->sequence)
        return true;
    holder->sequence = check_in->sequence;
    holder->node_rank = check_in->node_rank;
    holder->local_rank = check_in->local_rank;
    holder->pid = check_in->pid;

    /* What the member remembers from the chief before this one. */
    if (is_new && check_in->first_failure.rank != NO_RANK &&
        check_in->chief_instance != chief->instance)
        fail_member(chief, &check_in->first_failure);
    take_progress(chief, check_in, now);
    take_state(chief, check_in, now);
    settle(chief, now);
    return true;
}

void chief_note_drop(struct chief *chief, size_t rank, bool hung_up, uint64_t now)
{
    chief->holders[rank].dropped_at = now;
    if (hung_up)
        chief->holders[rank].heard_at = now;
}

/* Present, or so before the chief restarted. */
static bool is_expected_to_speak(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    return chief->roster.members[rank].state == MEMBER_PRESENT ||
           (holder->heard_at && !holder->instance &&
            chief->roster.members[rank].state == MEMBER_ABSENT);
}

uint64_t chief_expire(struct chief *chief, uint64_t now)
{
    uint64_t next = 0;
    bool has_update = false;
    for (size_t rank = 1; rank < chief->roster.expected; rank++) {
        if (!is_expected_to_speak(chief, rank))
            continue;
        bool vanished = may_have_vanished(chief, rank);
        uint64_t due = vanished ? chief->holders[rank].dropped_at + VANISH_GRACE
                                : chief->holders[rank].heard_at + chief->lost_after;
        if (due > now)
            next = next && next < due ? next : due;
        else if (chief->phase == PHASE_FINISHED) /* a sidecar that came back idle, and went again */
            set_state(chief, rank, MEMBER_LOST);
        else
            has_update |= vanished ? note_vanished(chief, rank) : note_lost(chief, rank);
    }
    if (has_update)
        announce(chief);
    return next;
}

void chief_forgive_silence(struct chief *chief, uint64_t now)
{
    for (size_t rank = 1; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        if (!is_expected_to_speak(chief, rank))
            continue;
        holder->heard_at = now;
        holder->dropped_at = holder->dropped_at ? now : 0;
    }
}

const char *chief_missing_text(struct chief *chief)
{
    if (!chief->missing_text.size || chief->missing_text_revision != chief->state_revision) {
        chief->missing_text.size = 0;
        roster_describe_missing(&chief->missing_text, &chief->roster, &chief->nodes);
        chief->missing_text_revision = chief->state_revision;
    }
    return buf_text(&chief->missing_text);
}

void chief_conclude(struct chief *chief)
{
    bool has_update = false;
    for (long rank; (rank = chief_suspect(chief)) != NO_RANK;)
        has_update |= give_up_on(chief, (size_t)rank, MEMBER_LOST,
                                 "lost, and still silent when the chief stopped");
    if (has_update)
        announce(chief);
}
