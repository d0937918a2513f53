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
        if (!row && is_of_only_row(evidence, finding))
            row = evidence->processes[0];
        finding->process = row ? row->pid : 0;
        findings[evidence->n_findings++] = finding;
    }
}
