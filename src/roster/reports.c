/*
 * The chief keeps each member's report for the attempt, and has the verdict made again whenever one
 * changes. A failed command's report stays until the next attempt, even if its rank has moved on.
 */
#include "rules.h"

/* A verdict costs time in proportion to the job, so a large one gathers changes this long or more.
 */
#define VERDICT_DELAY (100 * MILLISECOND)

#define RESTART_REVIEW (500 * MILLISECOND)

enum { PROMPT_VERDICT_MEMBERS = 64 };

static void note_evidence(struct chief *chief, uint64_t now)
{
    chief->judging.is_stale = true;
    chief->verdicts.last_evidence_at = now;
}

/* So many members keep their output for each claim to it. */
static void limit_output(struct chief *chief, struct rank_holder *holder, Evidence *evidence)
{
    enum output_claim claim = evidence_claim_to_output(evidence);
    if (holder->report.last_output && (claim == CLAIM_OF_ERROR || !claim))
        claim = CLAIM_OF_FATAL;
    size_t *kept = &chief->judging.members_with_output[claim];
    if (holder->output_claim < claim && *kept < MEMBERS_WITH_OUTPUT) {
        holder->output_claim = claim;
        ++*kept;
    }
    if (holder->output_claim >= claim)
        return;
    evidence_drop_output(evidence);
    replace_text(&holder->report.last_output, NULL);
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
    if (!a || a->n_processes != b->n_processes || a->n_versions != b->n_versions ||
        (a->hardware ? a->hardware->gpu_count : 0) != (b->hardware ? b->hardware->gpu_count : 0))
        return false;
    for (size_t i = 0; i < a->n_processes; i++) {
        const Process *was = a->processes[i], *is = b->processes[i];
        if (was->pid != is->pid || HAS(was, rank) != HAS(is, rank) || was->rank != is->rank ||
            was->n_gpu_ids != is->n_gpu_ids)
            return false;
    }
    return true;
}

void reports_take_evidence(struct chief *chief, size_t rank, Evidence *given, uint64_t now)
{
    struct rank_holder *holder = &chief->holders[rank];
    struct kept_report *report = &holder->report;
    if (kept_report_is_failure(report) && given->command != report->command)
        return;
    evidence_trim(given, now);
    limit_output(chief, holder, given);
    if (!have_same_findings(report->evidence.message, given))
        note_evidence(chief, now);
    /* The run's record lists the workers, and is written again when the state has changed. */
    if (!have_same_workers(report->evidence.message, given))
        chief->state_revision = ++chief->roster.revision;
    chief->judging.is_stale = true;
    kept_set(&report->evidence, given);
}

void reports_take_setups(struct chief *chief, size_t rank, const Setups *setups)
{
    const struct member_row *member = &chief->roster.members[rank];
    comparison_take(chief->comparison, rank, member->node ? member->node : member->host, setups);
    chief->judging.is_stale = true;
}

void reports_note_end(struct chief *chief, size_t rank, struct exit_status status,
                      const char *detail, bool has_started, uint64_t time_ns)
{
    struct rank_holder *holder = &chief->holders[rank];
    struct kept_report *report = &holder->report;
    bool was_only_presumed =
        report->exit_status.exit_code == NO_CODE && report->command == holder->command;
    if (kept_report_is_failure(report) && !was_only_presumed)
        return;
    const Evidence *evidence = report->evidence.message;
    if (evidence && evidence->command != holder->command)
        kept_set(&report->evidence, NULL);
    kept_report_end(report, status, detail, has_started, time_ns);
    report->command = holder->command;
    if (report->evidence.message)
        limit_output(chief, holder, report->evidence.message);
    note_evidence(chief, chief->now);
}

static Rollcall__V1__Evidence__Status status_of_open_report(const struct chief *chief, size_t rank)
{
    const struct rank_holder *holder = &chief->holders[rank];
    enum member_state state = chief->roster.members[rank].state;
    bool has_attempt =
        chief->roster.attempt && chief->next_start != NEXT_ADOPTS && !chief->judging.is_closed;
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
        !has_attempt && chief->judging.has_waiting_command && !(holder->traits >> TRAIT_READY & 1);
    return is_awaited ? EVIDENCE_STATUS(NOT_READY) : EVIDENCE_STATUS(ALIVE);
}

static Evidence *evidence_of(const struct chief *chief, size_t rank, struct arena *arena)
{
    const struct rank_holder *holder = &chief->holders[rank];
    Evidence *evidence = kept_report_to_evidence(&holder->report, &chief->roster, rank,
                                                 chief->members_are_processes, arena);
    evidence->is_survivor = holder->is_survivor;
    comparison_describe(chief->comparison, rank, evidence, arena);
    links_describe(chief, rank, evidence);
    if (!HAS(evidence, host) && chief->nodes.hosts && chief->nodes.count == chief->roster.expected)
        SET_TEXT(evidence, host, chief->nodes.hosts[rank]);
    if (holder->presumption && !kept_report_is_failure(&holder->report)) {
        evidence->status = EVIDENCE_STATUS(GONE);
        evidence->is_presumed = true;
        evidence->ended_ns = holder->presumed_at;
        SET_IF(evidence, exit_code, false, 0);
        SET_TEXT(evidence, remark, holder->presumption);
    } else if (!holder->report.has_ended) {
        evidence->status = status_of_open_report(chief, rank);
    }
    return evidence;
}

static struct inquiry inquiry_of(struct chief *chief, bool is_settled, bool is_over,
                                 struct arena *arena)
{
    struct judging *judging = &chief->judging;
    const struct roster *roster = &chief->roster;
    judging->has_waiting_command = chief->tally[TRAIT_WAITING];
    for (size_t rank = 0; rank < roster->expected && !judging->has_waiting_command; rank++)
        judging->has_waiting_command = chief->holders[rank].report.never_started;
    /* Until all have reported, the few that differ may look like the many. */
    if (comparison_has_all(chief->comparison) || roster->first_failure.rank != NO_RANK ||
        is_settled)
        comparison_update(chief->comparison);
    Evidence **members = arena_array(arena, roster->expected, sizeof *members);
    bool has_barrier = true;
    for (size_t rank = 0; rank < roster->expected; rank++) {
        members[rank] = evidence_of(chief, rank, arena);
        has_barrier &= !chief->holders[rank].skips_barrier;
    }

    const struct attempt_timing *timing =
        chief->timing_count ? &chief->timings[chief->timing_count - 1] : NULL;
    bool is_starting = chief->phase == PHASE_GATHERING && !is_over &&
                       (!chief->tally[TRAIT_RUNNING] || chief->tally[TRAIT_WAITING]);
    /* Those that are well may run on, so it is the slowest that shows where the job broke. */
    long last = roster_lowest_step_rank(roster);
    return (struct inquiry){.job = roster->job,
                            .attempt = roster->attempt,
                            .members = members,
                            .member_count = roster->expected,
                            .waiting_for = is_starting ? chief_barrier_text(chief) : NULL,
                            .has_step = timing && timing->last_step_ns,
                            .step = last != NO_RANK ? (uint64_t)roster->members[last].step
                                    : timing        ? timing->last_step
                                                    : 0,
                            .now = chief->now,
                            .has_barrier = has_barrier,
                            .is_settled = is_settled};
}

static bool have_all_ended(const struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        if (!chief->holders[rank].report.has_ended)
            return false;
    return true;
}

static void publish(struct chief *chief, const Diagnosis *diagnosis)
{
    struct judging *judging = &chief->judging;
    const Diagnosis *old = chief->verdicts.latest.message;
    if (messages_equal(old, diagnosis))
        return;
    /* The rest, such as a count of victims, can wait for each member's next reply. */
    bool is_urgent =
        !old || old->state != diagnosis->state || old->is_final != diagnosis->is_final ||
        (diagnosis->state == DIAGNOSIS_STATE(STALLED) && !old->cause != !diagnosis->cause);
    chief->roster.straggler = diagnosis_straggler(diagnosis);
    chief->broadcast_revision += is_urgent;
    chief->state_revision = ++chief->roster.revision;
    judging->revision++;
    kept_set(&chief->verdicts.latest, diagnosis);
}

static void begin_probing(struct chief *chief)
{
    links_begin_round(chief);
    chief->verdicts.probed_by = chief->now + (chief->probes.awaited ? LONGEST_PROBING : 0);
}

static void judge(struct chief *chief, bool is_last)
{
    struct judging *judging = &chief->judging;
    struct verdicts *verdicts = &chief->verdicts;
    if (chief->is_check && !chief->probes.id && comparison_has_all(chief->comparison))
        begin_probing(chief);
    if (!chief->probes.awaited || verdicts->probed_by <= chief->now || is_last)
        verdicts->probed_by = 0;
    verdicts->may_probe = chief->is_probeable && !chief->probes.id;
    is_last |= chief->is_check && chief->probes.id && !verdicts->probed_by;
    AUTO_ARENA struct arena arena = {0};
    struct inquiry inquiry = inquiry_of(chief, is_last, false, &arena);
    Diagnosis *diagnosis =
        verdicts_advance(verdicts, inquiry, have_all_ended(chief), chief->now, &arena);
    SET(diagnosis, reporter, 0);
    timing_follow(chief, diagnosis, &inquiry);
    bool awaits_members = restarts_decide(chief, diagnosis);
    publish(chief, diagnosis);
    if (verdicts->probed_by && !chief->probes.id) {
        begin_probing(chief);
    } else if (diagnosis->state == DIAGNOSIS_STATE(RUNNING) && chief->probes.id &&
               !chief->is_check) {
        links_end_round(chief);
        verdicts->probed_by = chief->now;
    }
    judging->due = verdicts->settles_at;
    if (verdicts->probed_by && (!judging->due || verdicts->probed_by < judging->due))
        judging->due = verdicts->probed_by;
    if (awaits_members && !judging->due)
        judging->due = chief->now + RESTART_REVIEW;
    judging->is_stale = false;
    judging->judged_revision = chief->state_revision;
}

void reports_update(struct chief *chief, bool is_urgent, bool is_last)
{
    struct judging *judging = &chief->judging;
    bool is_stale = judging->is_stale || judging->judged_revision != chief->state_revision;
    is_urgent |= is_stale && chief->roster.expected <= PROMPT_VERDICT_MEMBERS;
    uint64_t delay =
        chief_gathering_time(chief) > VERDICT_DELAY ? chief_gathering_time(chief) : VERDICT_DELAY;
    if (is_urgent || is_last || (judging->due && judging->due <= chief->now))
        judge(chief, is_last);
    else if (is_stale && (!judging->due || judging->due > chief->now + delay))
        judging->due = chief->now + delay;
}

void reports_close(struct chief *chief)
{
    struct judging *judging = &chief->judging;
    if (judging->is_closed)
        return;
    AUTO_ARENA struct arena arena = {0};
    struct inquiry inquiry = inquiry_of(chief, true, true, &arena);
    Diagnosis *last = verdicts_make(&chief->verdicts, inquiry, &arena);
    timing_follow(chief, last, &inquiry);
    SET(last, reporter, 0);
    kept_set(&chief->verdicts.previous, chief->roster.attempt ? last : NULL);
    judging->is_closed = true;
}

void reports_reopen(struct chief *chief)
{
    struct judging *judging = &chief->judging;
    for (size_t rank = 0; rank < chief->roster.expected; rank++) {
        struct rank_holder *holder = &chief->holders[rank];
        holder->is_survivor = holder_is_running(holder) && !holder->report.has_ended &&
                              holder->first_attempt < chief->roster.attempt;
        if (!holder_is_running(holder) && chief->roster.members[rank].state != MEMBER_FINISHED)
            kept_report_clear(&holder->report);
        /* The end of its retry was not noted, since the failure's report had to stay. */
        if (chief->roster.members[rank].state == MEMBER_FINISHED &&
            kept_report_is_failure(&holder->report)) {
            kept_report_clear(&holder->report);
            reports_note_end(chief, rank, chief->roster.members[rank].exit_status, NULL, true,
                             chief->now);
        }
        holder->report.has_ended &= chief->roster.members[rank].state == MEMBER_FINISHED;
        holder->output_claim = CLAIM_OF_NONE;
    }
    verdicts_begin_attempt(&chief->verdicts);
    links_end_round(chief);
    memset(judging->members_with_output, 0, sizeof judging->members_with_output);
    judging->is_closed = false;
    judging->is_stale = true;
}

void reports_inherit(struct chief *chief, const Diagnosis *diagnosis)
{
    if (diagnosis_authority(diagnosis) == AUTHORITY_FINAL &&
        diagnosis->attempt == chief->roster.attempt && chief->certain_failure.rank != NO_RANK) {
        kept_set(&chief->verdicts.inherited, diagnosis);
        chief->judging.is_stale = true;
    }
}

void reports_free(struct chief *chief)
{
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        kept_report_clear(&chief->holders[rank].report);
    verdicts_free(&chief->verdicts);
    comparison_free(chief->comparison);
    links_end_round(chief);
}

const Diagnosis *chief_diagnosis(const struct chief *chief)
{
    return chief->verdicts.latest.message;
}
