/*
 * Applies a check-in that has been admitted. A check-in tells only the member's present state, and
 * any before it may have been lost. So the work that we knew of is accounted for first, and only
 * then is the new state taken.
 */
#include <stdio.h>

#include "rules.h"

/* One check-in, and how it relates to what we knew. */
struct arrival {
    struct chief *chief;
    const CheckIn *check_in;
    size_t rank;
    struct rank_holder *holder;
    struct member_row *member;
    enum member_state state;
    const Command *run_command; /* NULL unless the member has a command of `run` */
    bool is_same_pod;
    bool is_restart; /* it comes from a new process */
    uint64_t now;
};

static uint64_t before(uint64_t now, uint64_t ago)
{
    return ago < now ? now - ago : 1;
}

static bool brings_command(const struct arrival *a, uint64_t id)
{
    return a->run_command && a->run_command->id == id;
}

static bool brings_end_of(const struct arrival *a, uint64_t id)
{
    return a->check_in->previous && a->check_in->previous->command->id == id;
}

/* A sidecar that has restarted knows nothing of a command until `run` attaches to it again. */
static bool may_have_forgotten_command(const struct arrival *a)
{
    return a->is_same_pod && !a->run_command && !state_has_ended(a->state);
}

static void record_outcome(struct arrival *a, struct exit_status status, char *detail, uint64_t ago)
{
    struct rank_holder *holder = a->holder;
    /* A command that never started, or whose end we have heard already, says nothing of the work.
     */
    bool was_work = !holder->uses_run || holder->is_wait ||
                    (holder->stage != STAGE_WAITING && holder->stage != STAGE_ENDED);
    if (status.exit_code && was_work) {
        failures_mark_failed(holder);
    } else if (!status.exit_code) {
        holder->has_failed = false;
        holder->has_finished = true;
        holder->finished_line = holder->line;
    }
    reports_note_end(a->chief, a->rank, status, detail,
                     holder->stage != STAGE_WAITING || holder->is_wait, before(a->now, ago));
    holder->stage = STAGE_ENDED;
    a->member->exit_status = status;
    tally_set_state(a->chief, a->rank, status.exit_code ? MEMBER_FAILED : MEMBER_FINISHED);
    if (!status.exit_code)
        return;
    if (was_work)
        a->chief->next_start = NEXT_IS_NEW;
    else if (a->chief->phase == PHASE_RUNNING && !a->chief->has_commands)
        a->chief->next_start = NEXT_ADOPTS;
    failures_record(a->chief, (struct failure){.rank = (long)a->rank,
                                               .host = a->member->host,
                                               .detail = detail,
                                               .exit_status = status,
                                               .time_ns = before(a->now, ago)});
}

/* Whether this is the work that was under way when we presumed the rank to have failed. */
static bool is_presumed_work(const struct arrival *a)
{
    const struct rank_holder *holder = a->holder;
    if (holder->presumed_command)
        return brings_command(a, holder->presumed_command) ||
               brings_end_of(a, holder->presumed_command) ||
               (a->is_same_pod && !a->run_command && state_has_ended(a->state));
    if (a->check_in->is_embedded)
        return !a->is_restart || brings_command(a, holder->command) ||
               (a->run_command && a->run_command->has_started);
    return a->is_same_pod;
}

/*
 * The rank's work is gone without a word. Beside a sidecar that was down, it may have succeeded and
 * been followed by the next command of a chain, so there only the same command line may rejoin.
 */
static void confirm_failure(struct arrival *a)
{
    struct rank_holder *holder = a->holder;
    failures_confirm(a->chief, a->rank);
    if (a->is_same_pod && !holder->is_embedded && a->run_command && holder->line &&
        a->run_command->line != holder->line) {
        holder->has_failed = false;
        holder->has_finished = true;
        holder->finished_line = holder->line;
    }
}

static void settle_presumption(struct arrival *a)
{
    struct rank_holder *holder = a->holder;
    if (!holder->presumption)
        return;
    if (is_presumed_work(a)) {
        failures_retract(a->chief, a->rank);
        chief_note_gap(a->chief, a->rank, a->now - holder->presumed_at);
        if (holder->presumed_command) {
            holder->command = holder->counted_command = holder->presumed_command;
            holder->stage = STAGE_RELEASED;
            holder->is_wait = false;
        }
    } else if (!holder->presumed_command || !may_have_forgotten_command(a)) {
        confirm_failure(a);
    }
}

/* Returns false if the command may yet come back, so that the check-in must not replace it. */
static bool account_for_command(struct arrival *a)
{
    struct rank_holder *holder = a->holder;
    const Outcome *previous = a->check_in->previous;
    bool is_running = holder_is_running(holder);
    if (is_running && may_have_forgotten_command(a) && !brings_end_of(a, holder->command)) {
        holder->detached_at = holder->detached_at ? holder->detached_at : a->now;
        return false;
    }
    holder->detached_at = 0;
    if (brings_command(a, holder->command))
        return true;
    /* Every check-in repeats that end, until the member has another command. */
    bool is_end_news = holder->stage != STAGE_ENDED && holder->stage != STAGE_NONE;
    if (brings_end_of(a, holder->command) && is_end_news) {
        record_outcome(a, EXIT_STATUS_OF(previous), previous->detail, previous->time_ns);
    } else if (is_running && (a->run_command || !a->is_same_pod)) {
        failures_presume(a->chief, a->rank, MEMBER_FAILED, VANISHED_DETAIL, holder->heard_at);
        confirm_failure(a);
    } else if (previous && !holder->command && previous->command->has_started) {
        /* It ended under an earlier chief. */
        holder->has_finished = !EXIT_STATUS_OF(previous).exit_code;
        holder->has_failed = !holder->has_finished;
        holder->finished_line = previous->command->line;
    }
    return true;
}

static void take_rank(struct arrival *a, const char *ip)
{
    struct rank_holder *holder = a->holder;
    holder->superseded_instance = holder->instance;
    holder->instance = a->check_in->instance;
    holder->pod_fingerprint = a->check_in->pod_fingerprint;
    holder->starts = 0;
    holder->is_foreign = false;
    holder->is_embedded = a->check_in->is_embedded;
    replace_text(&a->member->host, a->check_in->host);
    replace_text(&a->member->node, a->check_in->node);
    snprintf(a->member->ip, sizeof a->member->ip, "%s", ip);
    a->member->revision = ++a->chief->roster.revision;
}

static void take_command(struct arrival *a)
{
    struct rank_holder *holder = a->holder;
    const Command *command = a->check_in->report->command;
    bool has_open_wait =
        holder->is_wait && holder->stage != STAGE_NONE && holder->stage != STAGE_ENDED;
    /* A sidecar that restarts forgets its wait, but the init container has still passed it. */
    if (!command && has_open_wait && a->is_same_pod && !state_has_ended(a->state))
        return;
    /* The others started on the word of a pod that has gone, so its successor may join them. */
    if (has_open_wait && !a->is_same_pod && holder->counted_command == holder->command)
        holder->has_failed = true;
    if (!command) {
        holder->stage = state_has_ended(a->state) ? holder->stage : STAGE_NONE;
        holder->has_finished &= holder->uses_run || state_has_ended(a->state);
        return;
    }
    if (command->id != holder->command) {
        /* The barrier counted a wait on this rank, and this is the command that it stood for. */
        if (has_open_wait && a->is_same_pod && holder->counted_command == holder->command)
            holder->counted_command = command->id;
        holder->command = command->id;
        holder->has_unsent_grant = true;
    } else if (holder->stage == STAGE_ENDED) {
        return;
    }
    holder->is_wait = command->is_wait;
    holder->line = command->line;
    holder->stops_on_failure = command->stops_on_failure;
    holder->skips_barrier = command->skips_barrier;
    holder->uses_run |= !command->is_wait;
    if (command->ticket && (command->has_started || command->ticket == a->chief->tickets.inherited))
        holder->counted_command = command->id;
    bool is_counted = holder->counted_command == command->id;
    if (command->ticket || !is_counted)
        holder->ticket = command->ticket;
    holder->stage = command->has_started ? STAGE_STARTED
                    : is_counted         ? STAGE_RELEASED
                                         : STAGE_WAITING;
    if (holder->stage != STAGE_WAITING)
        holder->has_failed = holder->has_finished = false;
}

/* New work after all have finished is a new round, and needs back those that have gone. */
static void gather_anew(struct chief *chief)
{
    chief->phase = PHASE_GATHERING;
    for (size_t rank = 1; rank < chief->roster.expected; rank++)
        if (chief->roster.members[rank].state == MEMBER_FINISHED &&
            chief->holders[rank].dropped_at && !chief->holders[rank].skips_barrier)
            tally_set_state(chief, rank, MEMBER_ABSENT);
}

static void take_state(struct arrival *a, bool is_new_work)
{
    struct chief *chief = a->chief;
    enum member_state was = a->member->state;
    if (a->state == was && !is_new_work)
        return;
    if (state_has_ended(a->state)) {
        const Outcome *outcome = a->check_in->report->outcome;
        struct exit_status status = EXIT_STATUS_OF(outcome);
        if (a->state == MEMBER_FINISHED || !status.exit_code)
            status.exit_code = a->state == MEMBER_FINISHED ? 0 : NO_CODE;
        record_outcome(a, status, outcome->detail, outcome->time_ns);
        return;
    }
    if (a->state == MEMBER_PRESENT && chief->phase == PHASE_FINISHED &&
        a->check_in->work_generation)
        gather_anew(chief);
    if (a->state == MEMBER_PRESENT && (is_new_work || was != MEMBER_LOST))
        a->holder->first_attempt = chief->roster.attempt + (chief->phase != PHASE_RUNNING);
    tally_set_state(chief, a->rank, a->state);
}

/* Whether we know better than a sidecar that has restarted: we have heard its command end. */
static bool has_forgotten_outcome(const struct arrival *a)
{
    if (a->holder->stage != STAGE_ENDED || a->holder->presumption || state_has_ended(a->state))
        return false;
    return brings_command(a, a->holder->command)
               ? a->member->exit_status.exit_code != NO_CODE
               : a->member->state == MEMBER_FINISHED && a->holder->uses_run && a->is_same_pod &&
                     !a->check_in->report->command && !a->check_in->work_generation;
}

static void take_work(struct arrival *a)
{
    struct rank_holder *holder = a->holder;
    bool is_new_work = a->check_in->work_generation != holder->work_generation && !a->is_restart;
    if (has_forgotten_outcome(a))
        return;
    /* Its sidecar took it to have vanished, and it is back. */
    if (brings_command(a, holder->command) && holder->stage == STAGE_ENDED &&
        a->state == MEMBER_PRESENT)
        holder->stage = STAGE_WAITING;
    take_command(a);
    take_state(a, is_new_work || (state_has_ended(a->state) && holder->stage != STAGE_ENDED));
}

static void note_restart(struct arrival *a)
{
    struct chief *chief = a->chief;
    const struct rank_holder *holder = a->holder;
    if (failures_may_have_vanished(chief, a->rank) && !brings_command(a, holder->command))
        failures_presume(chief, a->rank, MEMBER_FAILED, VANISHED_DETAIL, holder->heard_at);
    else if (holder->instance && !holder->presumption && !state_has_ended(a->member->state) &&
             a->is_same_pod)
        chief_note_gap(chief, a->rank, a->now - holder->heard_at);
}

void check_in_apply(struct chief *chief, const struct chief_event *event, uint64_t now)
{
    const CheckIn *check_in = event->check_in;
    struct rank_holder *holder = &chief->holders[check_in->rank];
    const Command *command = check_in->report->command;
    struct arrival a = {.chief = chief,
                        .check_in = check_in,
                        .rank = check_in->rank,
                        .holder = holder,
                        .member = &chief->roster.members[check_in->rank],
                        .state = (enum member_state)check_in->state,
                        .run_command = command && !command->is_wait ? command : NULL,
                        .is_restart = check_in->instance != holder->instance,
                        .now = now};
    a.is_same_pod = !a.is_restart || admission_is_same_pod(chief, check_in, event->ip);
    if (!a.is_restart && check_in->sequence < holder->sequence) {
        holder->heard_at = now;
        return;
    }
    if (a.is_restart)
        note_restart(&a);
    holder->dropped_at = 0;
    settle_presumption(&a);
    bool is_accounted_for = account_for_command(&a);
    if (a.is_restart)
        take_rank(&a, event->ip);

    holder->uses_run |= holder->is_embedded;
    holder->heard_at = now;
    holder->sequence = check_in->sequence;
    holder->known_broadcast = check_in->chief == chief->instance ? check_in->broadcast_revision : 0;
    holder->node_rank = HAS(check_in, node_rank) ? check_in->node_rank : -1;
    holder->local_rank = check_in->local_rank;
    holder->pid = check_in->pid;
    steps_take_check_in(chief, check_in, now);
    if (check_in->report->evidence)
        reports_take_evidence(chief, a.rank, check_in->report->evidence, now);
    if (check_in->report->setups)
        reports_take_setups(chief, a.rank, check_in->report->setups);
    links_take_check_in(chief, check_in);
    restarts_take_check_in(chief, check_in);
    chief->is_check |= !a.rank && command && command->is_check;
    if (is_accounted_for)
        take_work(&a);
    else if (a.member->state != a.state)
        tally_set_state(chief, a.rank, a.state);
    holder->work_generation = check_in->work_generation;
    recovery_take_recollection(chief, check_in);
    tally_recount(chief, a.rank);
}
