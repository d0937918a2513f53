/*
 * A chief that has restarted learns again what its predecessor knew: from its state directory if it
 * has one, and from what each member remembers. Nobody is taken on trust to be here still.
 */
#include "base/limits.h"
#include "base/text.h"
#include "rules.h"

static void inherit_attempt(struct chief *chief, uint64_t attempt, uint64_t opened_ticket)
{
    if (ticket_attempt(opened_ticket) > attempt)
        attempt = ticket_attempt(opened_ticket);
    if (attempt < chief->roster.attempt || attempt <= chief->begun_attempt || attempt > INT32_MAX)
        return;
    if (attempt > chief->roster.attempt) {
        /* Any failure that we were told of was an earlier attempt's. */
        if (chief->roster.attempt)
            failures_clear(chief);
        chief->roster.attempt = attempt;
        chief->has_inherited_attempt = true;
        chief->roster.revision++;
        chief->phase = PHASE_GATHERING;
        chief->next_start = NEXT_ADOPTS;
        chief->broadcast_revision++;
    }
    if (ticket_attempt(opened_ticket) != attempt || opened_ticket == chief->tickets.opened)
        return;
    chief->tickets.opened = chief->tickets.inherited = opened_ticket;
    chief->next_start = chief->certain_failure.rank == NO_RANK ? NEXT_RESUMES : NEXT_IS_NEW;
    chief->broadcast_revision++;
    /* These ranks had accepted the ticket, and the old chief went before it could release them. */
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        if (holder->stage != STAGE_WAITING || holder->ticket != opened_ticket)
            continue;
        holder->counted_command = holder->command;
        holder->stage = STAGE_RELEASED;
        holder->has_failed = holder->has_finished = false;
        tally_recount(chief, rank);
    }
}

/* Whether nothing that the rank has told us itself speaks against its having failed. */
static bool allow_rejoin(struct chief *chief, size_t rank)
{
    struct rank_holder *holder = &chief->holders[rank];
    if (holder->stage > STAGE_WAITING || holder->has_finished)
        return false;
    holder->has_failed = true;
    tally_recount(chief, rank);
    return true;
}

static void inherit_failure(struct chief *chief, const struct failure *failure)
{
    size_t rank = (size_t)failure->rank;
    struct rank_holder *holder = &chief->holders[rank];
    if (failure->is_silence) {
        if (holder->instance || chief->roster.members[rank].state != MEMBER_ABSENT)
            return;
        replace_text(&chief->roster.members[rank].host, failure->host);
        failures_presume(chief, rank, MEMBER_LOST, chief->lost_detail, failure->time_ns);
    } else if (!holder_is_running(holder) && !holder->has_finished) {
        /* A new `run` may have retried since the teller heard, so only its words can place it. */
        bool may_be_stale = rank && chief->holders[0].is_embedded;
        if (chief->tickets.opened && !may_be_stale)
            allow_rejoin(chief, rank);
        else if (!chief->tickets.opened && !holder->uses_run)
            chief->next_start = NEXT_IS_NEW;
        if (!chief->roster.members[rank].host)
            replace_text(&chief->roster.members[rank].host, failure->host);
        reports_note_end(chief, rank, failure->exit_status, failure->detail, true,
                         failure->time_ns);
        failures_record(chief, *failure);
    }
}

/* The member may not have heard the end, but the next command of a chain is in the same pod. */
static bool has_chiefs_command_failed(const struct chief *chief, const Recollection *memory)
{
    const struct rank_holder *own = &chief->holders[0];
    enum member_state state = (enum member_state)memory->chief_state;
    if (!memory->chief_command || memory->chief_command->id == own->command ||
        state == MEMBER_FINISHED)
        return false;
    return memory->chief_pod != own->pod_fingerprint ||
           ((state == MEMBER_FAILED || state == MEMBER_LOST) && !memory->was_out_of_touch);
}

static void inherit_own_failure(struct chief *chief, const Recollection *memory,
                                struct failure *failure)
{
    struct rank_holder *own = &chief->holders[0];
    if (!allow_rejoin(chief, 0))
        return;
    /* Members must hear of it again, in case this chief goes too before its command starts. */
    if (!own->counted_command) {
        own->counted_command = memory->chief_command->id;
        chief->broadcast_revision++;
    }
    bool is_certain = own->is_embedded || memory->chief_pod != own->pod_fingerprint;
    if (is_certain && (failure->rank == NO_RANK || (!failure->rank && failure->is_silence)))
        *failure = (struct failure){
            .detail = VANISHED_DETAIL, .exit_status = {NO_CODE, 0}, .time_ns = chief->now};
}

void recovery_take_recollection(struct chief *chief, const CheckIn *check_in)
{
    if (check_in->job_uid && !chief->roster.job_uid) {
        chief->roster.job_uid = xstrdup(check_in->job_uid);
        chief->broadcast_revision++;
    }
    struct rank_holder *own = &chief->holders[0];
    const Recollection *memory = check_in->chief == chief->instance ? NULL : check_in->recollection;
    struct failure failure =
        failure_from_message(check_in->chief == chief->instance ? NULL : check_in->first_failure,
                             chief->roster.expected, chief->now);
    bool chief_has_failed = memory && has_chiefs_command_failed(chief, memory);

    /* The next `run` of a chain is a new chief too, and its attempts are its own. */
    if (!own->is_embedded || own->ticket || chief_has_failed || failure.rank != NO_RANK) {
        const Command *command = check_in->report->command;
        if (command && command->has_started)
            inherit_attempt(chief, 0, command->ticket);
        if (memory)
            inherit_attempt(chief, memory->attempt, memory->opened_ticket);
    }
    if (memory && memory->chief_command && own->is_embedded && !own->finished_line) {
        own->finished_line = memory->chief_command->line;
        if ((enum member_state)memory->chief_state != MEMBER_FINISHED)
            chief->unfinished_line = own->finished_line;
    }
    if (memory && memory->attempt < chief->roster.attempt)
        return;
    if (chief_has_failed)
        inherit_own_failure(chief, memory, &failure);
    /* A member's word on rank 0 counts only as far as its recollection bears it out. */
    bool is_about_us = failure.rank == 0 && memory && own->uses_run && !chief_has_failed;
    if (failure.rank != NO_RANK && !is_about_us)
        inherit_failure(chief, &failure);
    if (memory && chief->phase == PHASE_GATHERING)
        reports_inherit(chief, memory->diagnosis);
}

static SavedHolder *save_holder(const struct rank_holder *holder, size_t rank, struct arena *arena)
{
    SavedHolder *saved = message_new(OUR_TYPE(saved_roster__holder), arena);
    saved->rank = (uint32_t)rank;
    saved->pod_fingerprint = holder->pod_fingerprint;
    saved->uses_run = holder->uses_run;
    saved->has_failed = holder->has_failed;
    saved->has_finished = holder->has_finished;
    saved->finished_line = holder->finished_line;
    saved->is_presumed = holder->presumption != NULL;
    bool is_presumed_running = holder->presumption && holder->presumed_command;
    if (holder->stage == STAGE_NONE && !is_presumed_running)
        return saved;
    saved->command = message_new(OUR_TYPE(command), arena);
    saved->command->id = is_presumed_running ? holder->presumed_command : holder->command;
    saved->command->ticket = holder->ticket;
    saved->command->line = holder->line;
    saved->command->is_wait = holder->is_wait && !is_presumed_running;
    saved->is_released = is_presumed_running || holder->command == holder->counted_command;
    return saved;
}

SavedRoster *chief_save(const struct chief *chief, struct arena *arena)
{
    const struct roster *roster = &chief->roster;
    SavedRoster *saved = message_new(OUR_TYPE(saved_roster), arena);
    SET_TEXT(saved, job, roster->job);
    SET_TEXT(saved, job_uid, roster->job_uid);
    saved->expected = (uint32_t)roster->expected;
    saved->attempt = roster->attempt;
    saved->begun_attempt = chief->begun_attempt;
    saved->phase = chief->phase;
    saved->next_start = chief->next_start;
    saved->has_commands = chief->has_commands;
    saved->opened_ticket = chief->tickets.opened;
    saved->diagnosis =
        chief->certain_failure.rank == NO_RANK ? NULL : chief->verdicts.latest.message;
    saved->first_failure = failure_to_message(&chief->certain_failure, arena);
    saved->members = arena_array(arena, roster->expected, sizeof *saved->members);
    saved->holders = arena_array(arena, roster->expected, sizeof *saved->holders);
    for (size_t rank = 0; rank < roster->expected; rank++) {
        if (!roster->members[rank].revision)
            continue;
        saved->members[saved->n_members++] = row_to_message(roster, rank, arena);
        saved->holders[saved->n_holders++] = save_holder(&chief->holders[rank], rank, arena);
    }
    return saved;
}

static void restore_holder(struct chief *chief, const SavedHolder *saved, uint64_t now)
{
    struct rank_holder *holder = &chief->holders[saved->rank];
    enum member_state state = chief->roster.members[saved->rank].state;
    holder->pod_fingerprint = saved->pod_fingerprint;
    holder->uses_run = saved->uses_run;
    holder->has_failed = saved->has_failed;
    holder->has_finished = saved->has_finished;
    if (saved->command) {
        holder->command = saved->command->id;
        holder->counted_command = saved->is_released ? holder->command : 0;
        holder->ticket = saved->command->ticket;
        holder->line = saved->command->line;
        holder->finished_line = saved->finished_line;
        holder->is_wait = saved->command->is_wait;
        holder->stage = state_has_ended(state) && !saved->is_presumed ? STAGE_ENDED
                        : saved->is_released                          ? STAGE_RELEASED
                                                                      : STAGE_WAITING;
    }
    if (saved->is_presumed && state != MEMBER_ABSENT)
        failures_presume(chief, saved->rank, state,
                         state == MEMBER_FAILED ? VANISHED_DETAIL : chief->lost_detail, now);
}

static void restore_rows(struct chief *chief, const SavedRoster *saved, uint64_t now)
{
    struct roster *roster = &chief->roster;
    for (size_t i = 0; i < saved->n_members; i++)
        row_from_message(roster, saved->members[i]);
    for (size_t rank = 0; rank < roster->expected; rank++) {
        struct member_row *member = &roster->members[rank];
        /* Who was present and does not check in will be lost. */
        if (member->state == MEMBER_PRESENT) {
            member->state = MEMBER_ABSENT;
            chief->holders[rank].heard_at = now;
        }
        chief->holders[rank].dropped_at = now;
        chief->holders[rank].has_failed = member->state == MEMBER_FAILED;
        roster->counts[MEMBER_ABSENT]--;
        roster->counts[member->state]++;
    }
}

bool chief_restore(struct chief *chief, const SavedRoster *saved, uint64_t now)
{
    struct roster *roster = &chief->roster;
    char *uid = text_within(saved->job_uid, MAX_ID_BYTES);
    if (!text_equal(saved->job, roster->job) || saved->expected != roster->expected ||
        (roster->job_uid && uid && !text_equal(uid, roster->job_uid)) ||
        saved->attempt > INT32_MAX || saved->phase > PHASE_FINISHED ||
        saved->next_start > NEXT_RESUMES)
        return false;
    if (uid)
        replace_text(&roster->job_uid, uid);
    roster->attempt = saved->attempt;
    /* A state directory of format 1 has no holders, and its chief began every attempt that it knew
     * of. */
    chief->begun_attempt = saved->n_holders ? saved->begun_attempt : saved->attempt;
    chief->phase = saved->phase;
    chief->next_start = saved->next_start;
    chief->has_commands = saved->has_commands;
    chief->tickets.opened = saved->opened_ticket;
    struct failure first = failure_from_message(saved->first_failure, roster->expected, now);
    failure_keep_earlier(&chief->certain_failure, &first);
    roster_note_failure(roster, &first);

    chief->judging.is_closed = chief->phase == PHASE_GATHERING && chief->begun_attempt &&
                               chief->next_start == NEXT_IS_NEW && first.rank == NO_RANK;

    chief->now = now;
    restore_rows(chief, saved, now);
    for (size_t i = 0; i < saved->n_holders; i++)
        if (saved->holders[i]->rank < roster->expected)
            restore_holder(chief, saved->holders[i], now);
    for (size_t rank = 0; rank < roster->expected; rank++) {
        const struct member_row *row = &roster->members[rank];
        bool is_first = (long)rank == first.rank;
        if (is_first || (state_has_ended(row->state) && !chief->holders[rank].presumption))
            reports_note_end(chief, rank, is_first ? first.exit_status : row->exit_status,
                             is_first ? first.detail : NULL, true, is_first ? first.time_ns : now);
        tally_recount(chief, rank);
    }
    reports_inherit(chief, saved->diagnosis);
    chief->wake_at = now;
    chief_note_gap(chief, 0, 0);
    return true;
}
