/*
 * The chief keeps each member's evidence for the attempt, and has the verdict made again whenever
 * that changes. A failed command's evidence stays until the next attempt begins, even if its rank
 * has moved on. A verdict is final once the evidence has stopped coming.
 */
#include "diagnosis/verdict.h"
#include "rules.h"

/* Victims of one error report within a moment. To blame silence, we give them longer. */
#define QUIET_AFTER_ERROR SECOND
#define QUIET_AFTER_SILENCE (1700 * MILLISECOND)
#define LONGEST_DELIBERATION (10 * SECOND)
/* Between a waiter's timeout and its exit, a stall can seem to have ended. */
#define STALL_MEMORY (5 * SECOND)
/* A verdict costs time in proportion to the job, so a large one gathers changes at least this long.
 */
#define VERDICT_DELAY (100 * MILLISECOND)

enum { PROMPT_VERDICT_MEMBERS = 64 };

static void note_evidence(struct chief *chief, uint64_t now)
{
    chief->casefile.is_stale = true;
    chief->casefile.last_evidence_at = now;
}

/* So many members keep their output for errors of their own, and as many again for any other. */
static void limit_output(struct chief *chief, struct rank_holder *holder, Evidence *evidence)
{
    bool has_own_error = holder->fate.last_output && !evidence->n_findings;
    for (size_t i = 0; i < evidence->n_findings; i++)
        has_own_error |=
            evidence->findings[i]->kind < KIND(PEER_LOST) && !evidence->findings[i]->was_survived;
    size_t *kept = &chief->casefile.members_with_output[has_own_error];
    if (holder->keeps_output || (!evidence->n_findings && !has_own_error))
        return;
    holder->keeps_output = *kept < MEMBERS_WITH_OUTPUT;
    *kept += holder->keeps_output;
    if (holder->keeps_output)
        return;
    evidence_drop_output(evidence);
    replace_text(&holder->fate.last_output, NULL);
}

static bool have_same_findings(const Evidence *a, const Evidence *b)
{
    if (!a || a->n_findings != b->n_findings || a->outside_signal != b->outside_signal)
        return !a && !b->n_findings && !b->outside_signal;
    for (size_t i = 0; i < a->n_findings; i++)
        if (a->findings[i]->position != b->findings[i]->position ||
            a->findings[i]->kind != b->findings[i]->kind)
            return false;
    return true;
}

static bool have_same_workers(const Evidence *a, const Evidence *b)
{
    if (!a || a->n_processes != b->n_processes || a->n_versions != b->n_versions)
        return false;
    for (size_t i = 0; i < a->n_processes; i++) {
        const Process *was = a->processes[i], *is = b->processes[i];
        if (was->pid != is->pid || HAS(was, rank) != HAS(is, rank) || was->rank != is->rank ||
            was->n_gpu_ids != is->n_gpu_ids)
            return false;
    }
    return true;
}

void casefile_take_evidence(struct chief *chief, size_t rank, const Evidence *given, uint64_t now)
{
    struct rank_holder *holder = &chief->holders[rank];
    struct fate *fate = &holder->fate;
    if (fate_is_failure(fate) && given->command != fate->command)
        return;
    struct kept copy = {0};
    kept_set(&copy, given);
    evidence_trim(copy.message);
    evidence_take_time(copy.message, now);
    limit_output(chief, holder, copy.message);
    if (!have_same_findings(fate->evidence.message, copy.message))
        note_evidence(chief, now);
    /* The run's record lists the workers, and is written again when the state has changed. */
    if (!have_same_workers(fate->evidence.message, copy.message))
        chief->state_revision = ++chief->roster.revision;
    chief->casefile.is_stale = true;
    kept_set(&fate->evidence, copy.message);
    kept_set(&copy, NULL);
}

void casefile_note_end(struct chief *chief, size_t rank, struct exit_status status,
                       const char *detail, bool has_started, uint64_t time_ns)
{
    struct rank_holder *holder = &chief->holders[rank];
    struct fate *fate = &holder->fate;
    bool was_only_presumed =
        fate->exit_status.exit_code == NO_CODE && fate->command == holder->command;
    if (fate_is_failure(fate) && !was_only_presumed)
        return;
    const Evidence *evidence = fate->evidence.message;
    if (evidence && evidence->command != holder->command)
        kept_set(&fate->evidence, NULL);
    fate_end(fate, status, detail, has_started, time_ns);
    fate->command = holder->command;
    if (fate->evidence.message) {
        limit_output(chief, holder, fate->evidence.message);
        kept_set(&fate->evidence, fate->evidence.message);
    }
    note_evidence(chief, chief->now);
}

static Rollcall__V1__Evidence__Status status_of_open_fate(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    enum member_state state = chief->roster.members[rank].state;
    bool has_attempt =
        chief->roster.attempt && chief->next_start != NEXT_ADOPTS && !chief->casefile.is_closed;
    if (state == MEMBER_LEFT)
        return EVIDENCE_STATUS(DEPARTED);
    if (state != MEMBER_PRESENT)
        return state == MEMBER_ABSENT && !holder->heard_at && !holder->is_foreign &&
                       (!has_attempt || chief->begun_attempt == chief->roster.attempt)
                   ? EVIDENCE_STATUS(NOT_READY)
                   : EVIDENCE_STATUS(UNSEEN);
    if (holder->dropped_at && chief->roster.first_failure.rank != NO_RANK)
        return EVIDENCE_STATUS(DEPARTED);
    if (holder->traits >> TRAIT_WAITING & 1)
        return EVIDENCE_STATUS(AT_BARRIER);
    /* While commands wait, a sidecar alone or an earlier command is as good as absent. */
    bool is_awaited =
        !has_attempt && chief->casefile.has_waiting_command && !(holder->traits >> TRAIT_READY & 1);
    return is_awaited ? EVIDENCE_STATUS(NOT_READY) : EVIDENCE_STATUS(ALIVE);
}

static Evidence *evidence_of(const struct chief *chief, size_t rank, struct arena *arena)
{
    const struct rank_holder *holder = &chief->holders[rank];
    Evidence *evidence =
        fate_to_evidence(&holder->fate, &chief->roster, rank, chief->members_are_processes, arena);
    evidence->is_survivor = holder->is_survivor;
    if (!HAS(evidence, host) && chief->nodes.hosts && chief->nodes.count == chief->roster.expected)
        SET_TEXT(evidence, host, chief->nodes.hosts[rank]);
    if (holder->presumption && !fate_is_failure(&holder->fate)) {
        evidence->status = EVIDENCE_STATUS(GONE);
        evidence->is_presumed = true;
        evidence->ended_ns = holder->presumed_at;
        SET_IF(evidence, exit_code, false, 0);
        SET_TEXT(evidence, remark, holder->presumption);
    } else if (!holder->fate.has_ended) {
        evidence->status = status_of_open_fate(chief, rank);
    }
    return evidence;
}

static Diagnosis *make_verdict(struct chief *chief, bool is_settled, bool is_over,
                               struct arena *arena)
{
    struct casefile *casefile = &chief->casefile;
    const struct roster *roster = &chief->roster;
    if (casefile->inherited.message)
        return casefile->inherited.message;
    casefile->has_waiting_command = chief->tally[TRAIT_WAITING];
    for (size_t rank = 0; rank < roster->expected && !casefile->has_waiting_command; rank++)
        casefile->has_waiting_command = chief->holders[rank].fate.never_started;
    Evidence **members = arena_array(arena, roster->expected, sizeof *members);
    bool has_barrier = true;
    for (size_t rank = 0; rank < roster->expected; rank++) {
        members[rank] = evidence_of(chief, rank, arena);
        has_barrier &= !chief->holders[rank].skips_barrier;
    }

    bool is_starting = chief->phase == PHASE_GATHERING && !is_over &&
                       (!chief->tally[TRAIT_RUNNING] || chief->tally[TRAIT_WAITING]);
    struct inquiry inquiry = {.job = roster->job,
                              .attempt = roster->attempt,
                              .members = members,
                              .member_count = roster->expected,
                              .waiting_for = is_starting ? chief_barrier_text(chief) : NULL,
                              .previous = casefile->previous.message,
                              .latest = casefile->diagnosis.message,
                              .stall = casefile->stall.message,
                              .has_barrier = has_barrier,
                              .is_settled = is_settled};
    Diagnosis *diagnosis = diagnose(&inquiry, arena);
    SET(diagnosis, reporter, 0);
    return diagnosis;
}

static bool have_all_ended(const struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        if (!chief->holders[rank].fate.has_ended)
            return false;
    return true;
}

static uint64_t settling_time(const struct chief *chief, const Diagnosis *diagnosis)
{
    const struct casefile *casefile = &chief->casefile;
    const Group *cause = diagnosis->cause;
    bool blames_silence =
        !cause || (cause->kind >= KIND(EXITED_EARLY) && cause->kind <= KIND(NEVER_CAME));
    uint64_t quiet_at =
        casefile->last_evidence_at + (blames_silence ? QUIET_AFTER_SILENCE : QUIET_AFTER_ERROR);
    uint64_t latest = casefile->failed_at + LONGEST_DELIBERATION;
    return have_all_ended(chief) ? casefile->failed_at : quiet_at < latest ? quiet_at : latest;
}

static void publish(struct chief *chief, const Diagnosis *diagnosis)
{
    struct casefile *casefile = &chief->casefile;
    const Diagnosis *old = casefile->diagnosis.message;
    if (messages_equal(old, diagnosis))
        return;
    /* The rest, such as a count of victims, can wait for each member's next reply. */
    bool is_urgent =
        !old || old->state != diagnosis->state || old->is_final != diagnosis->is_final ||
        (diagnosis->state == DIAGNOSIS_STATE(STALLED) && !old->cause != !diagnosis->cause);
    chief->roster.straggler = diagnosis_straggler(diagnosis);
    chief->broadcast_revision += is_urgent;
    chief->state_revision = ++chief->roster.revision;
    casefile->revision++;
    kept_set(&casefile->diagnosis, diagnosis);
}

/* The first name is kept: once its waiters start to time out, a stall says less. */
static void remember_stall(struct casefile *casefile, const Diagnosis *diagnosis, uint64_t now)
{
    const Diagnosis *known = casefile->stall.message;
    if (diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        if (!known || !known->cause || casefile->stall_ended_at)
            kept_set(&casefile->stall, diagnosis);
        casefile->stall_ended_at = 0;
    } else if (known && !casefile->stall_ended_at && !diagnosis_is_bad(diagnosis)) {
        casefile->stall_ended_at = now;
    }
}

static void judge(struct chief *chief, bool is_last)
{
    struct casefile *casefile = &chief->casefile;
    AUTO_ARENA struct arena arena = {0};
    if (casefile->stall_ended_at && !casefile->failed_at &&
        chief->now > casefile->stall_ended_at + STALL_MEMORY) {
        kept_set(&casefile->stall, NULL);
        casefile->stall_ended_at = 0;
    }
    Diagnosis *diagnosis = make_verdict(chief, is_last, false, &arena);
    casefile->due = 0;
    if (!diagnosis_is_bad(diagnosis)) {
        casefile->failed_at = 0;
        casefile->is_settled = false;
    } else if (!diagnosis->is_final) {
        casefile->failed_at = casefile->failed_at ? casefile->failed_at : chief->now;
        casefile->is_settled |= settling_time(chief, diagnosis) <= chief->now;
        casefile->due = casefile->is_settled ? 0 : settling_time(chief, diagnosis);
        diagnosis->is_final = casefile->is_settled;
    }
    publish(chief, diagnosis);
    remember_stall(casefile, casefile->diagnosis.message, chief->now);
    casefile->is_stale = false;
    casefile->judged_revision = chief->state_revision;
}

void casefile_update(struct chief *chief, bool is_urgent, bool is_last)
{
    struct casefile *casefile = &chief->casefile;
    bool is_stale = casefile->is_stale || casefile->judged_revision != chief->state_revision;
    is_urgent |= is_stale && chief->roster.expected <= PROMPT_VERDICT_MEMBERS;
    uint64_t delay =
        chief_gathering_time(chief) > VERDICT_DELAY ? chief_gathering_time(chief) : VERDICT_DELAY;
    if (is_urgent || is_last || (casefile->due && casefile->due <= chief->now))
        judge(chief, is_last);
    else if (is_stale && (!casefile->due || casefile->due > chief->now + delay))
        casefile->due = chief->now + delay;
}

void casefile_close(struct chief *chief)
{
    struct casefile *casefile = &chief->casefile;
    if (casefile->is_closed)
        return;
    AUTO_ARENA struct arena arena = {0};
    Diagnosis *last = make_verdict(chief, true, true, &arena);
    kept_set(&casefile->previous, chief->roster.attempt ? last : NULL);
    casefile->is_closed = true;
}

void casefile_reopen(struct chief *chief)
{
    struct casefile *casefile = &chief->casefile;
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        holder->is_survivor = holder_is_running(holder) && !holder->fate.has_ended &&
                              holder->first_attempt < chief->roster.attempt;
        if (!holder_is_running(holder) && chief->roster.members[rank].state != MEMBER_FINISHED)
            fate_clear(&holder->fate);
        holder->fate.has_ended &= chief->roster.members[rank].state == MEMBER_FINISHED;
        holder->keeps_output = false;
    }
    kept_set(&casefile->inherited, NULL);
    kept_set(&casefile->stall, NULL);
    memset(casefile->members_with_output, 0, sizeof casefile->members_with_output);
    casefile->is_closed = casefile->is_settled = false;
    casefile->failed_at = 0;
    casefile->is_stale = true;
}

void casefile_inherit(struct chief *chief, const Diagnosis *diagnosis)
{
    if (diagnosis && diagnosis_is_bad(diagnosis) && diagnosis->is_final && diagnosis->cause &&
        diagnosis->attempt == chief->roster.attempt && chief->certain_failure.rank != NO_RANK) {
        kept_set(&chief->casefile.inherited, diagnosis);
        chief->casefile.is_stale = true;
    }
}

void casefile_free(struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        fate_clear(&chief->holders[rank].fate);
    kept_set(&chief->casefile.diagnosis, NULL);
    kept_set(&chief->casefile.previous, NULL);
    kept_set(&chief->casefile.inherited, NULL);
    kept_set(&chief->casefile.stall, NULL);
}

const Diagnosis *chief_diagnosis(const struct chief *chief)
{
    return chief->casefile.diagnosis.message;
}
