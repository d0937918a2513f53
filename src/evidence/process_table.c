#include "evidence/process_table.h"

#include "diagnosis/evidence.h"

/* The process that /proc showed may be a script around the observed one. */
static Process **row_for_observed(const Evidence *evidence, const Process *observed)
{
    for (size_t i = 0; i < evidence->n_processes; i++) {
        const Process *row = evidence->processes[i];
        if (!row->is_observed && (!HAS(row, rank) || row->pid == observed->pid ||
                                  (HAS(observed, rank) && row->rank == observed->rank)))
            return &evidence->processes[i];
    }
    return NULL;
}

void process_table_add_observed(Evidence *evidence, Process *observed, struct arena *arena)
{
    Process **place = row_for_observed(evidence, observed);
    observed->is_only_observed = !place || !HAS(*place, rank);
    if (!observed->is_only_observed) {
        observed->is_suspended = (*place)->is_suspended;
        if ((*place)->gone_ns && (!observed->gone_ns || (*place)->gone_ns < observed->gone_ns))
            observed->gone_ns = (*place)->gone_ns;
    }
    if (!place) {
        Process **rows = arena_array(arena, evidence->n_processes + 1, sizeof *rows);
        for (size_t i = 0; i < evidence->n_processes; i++)
            rows[i] = evidence->processes[i];
        evidence->processes = rows;
        place = &rows[evidence->n_processes++];
    }
    *place = observed;
}

static bool names(const Finding *finding, const Process *row)
{
    if (HAS(finding, rank) && HAS(row, rank))
        return finding->rank == row->rank;
    if (HAS(finding, pid))
        return finding->pid == row->pid;
    return HAS(finding, local_rank) && HAS(row, local_rank) &&
           finding->local_rank == row->local_rank;
}

static const Process *row_named_by(const Evidence *evidence, const Finding *finding)
{
    for (size_t i = 0; i < evidence->n_processes; i++)
        if (names(finding, evidence->processes[i]))
            return evidence->processes[i];
    return NULL;
}

/* A local rank means that the one process we know of is only a launcher. */
static bool is_of_only_row(const Evidence *evidence, const Finding *finding)
{
    bool is_anonymous = !HAS(finding, rank) && !HAS(finding, pid);
    return evidence->n_processes == 1 && !HAS(finding, local_rank) &&
           (is_anonymous || !evidence_has_launched_ranks(evidence));
}

/* Every world has a rank 0, and every node a local rank 0. */
static bool is_surely_of(const Evidence *evidence, const Finding *finding, const Process *row)
{
    return HAS(finding, pid) ? finding->pid == row->pid
                             : HAS(finding, rank) && !evidence->is_own_world;
}

void process_table_add_findings(Evidence *evidence, Finding **findings, size_t count,
                                bool is_output_shared)
{
    evidence->findings = findings;
    evidence->n_findings = 0;
    for (size_t i = 0; i < count; i++) {
        Finding *finding = findings[i];
        const Process *row = row_named_by(evidence, finding);
        if (is_output_shared && !(row && is_surely_of(evidence, finding, row)))
            continue;
        finding->process = row                                 ? row->pid
                           : is_of_only_row(evidence, finding) ? evidence->processes[0]->pid
                                                               : 0;
        findings[evidence->n_findings++] = finding;
    }
}

static bool has_exception(const Evidence *evidence, const Process *row)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        if (evidence->findings[i]->is_seen_inside && evidence->findings[i]->process == row->pid)
            return true;
    return false;
}

static bool tells_same(const Finding *printed, const Finding *exception)
{
    const char *words = HAS(printed, line) ? strstr(printed->line, ": ") : NULL;
    return HAS(printed, line) && strstr(exception->output, words ? words : printed->line);
}

void process_table_add_exception(Evidence *evidence, Finding *exception, uint32_t pid,
                                 struct arena *arena)
{
    Finding **all = arena_array(arena, evidence->n_findings + 1, sizeof *all);
    size_t count = 0;
    bool can_other_have_printed = false;
    for (size_t i = 0; i < evidence->n_processes; i++)
        can_other_have_printed |=
            evidence->processes[i]->pid != pid && !has_exception(evidence, evidence->processes[i]);
    const char *traceback = NULL;
    for (size_t i = 0; i < evidence->n_findings; i++) {
        Finding *printed = evidence->findings[i];
        bool is_same = tells_same(printed, exception);
        bool is_its =
            printed->process ? printed->process == pid : is_same || !can_other_have_printed;
        bool is_stop = kind_is_external(printed->kind) && !printed->is_reaction;
        if (!is_its || is_stop || printed->is_seen_inside) {
            all[count++] = printed;
            continue;
        }
        if (is_same && printed->n_stack)
            traceback = TEXT_OR_NULL(printed, output);
    }
    if (traceback)
        SET_TEXT(exception, output, traceback);
    exception->process = pid;
    all[count++] = exception;
    evidence->findings = all;
    evidence->n_findings = count;
}

void process_table_cut_findings(Evidence *evidence)
{
    size_t live = 0;
    for (size_t i = 0; i < evidence->n_findings; i++)
        live += !evidence->findings[i]->was_survived;
    for (enum output_claim claim = CLAIM_OF_VICTIM; claim < CLAIMS; claim++) {
        size_t kept = 0;
        for (size_t i = 0; i < evidence->n_findings; i++) {
            Finding *finding = evidence->findings[i];
            if (finding->was_survived)
                continue;
            if (live > MAX_FINDINGS && finding_claim_to_output(finding) == claim)
                live--;
            else
                evidence->findings[kept++] = finding;
        }
        evidence->n_findings = kept;
    }
}
