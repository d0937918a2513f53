/* The diagnosis of a job from its logs, and from nothing else. */
#include <stdlib.h>

#include "base/text.h"
#include "diagnosis/verdict.h"
#include "evidence/logs/layout.h"
#include "evidence/logs/log_file.h"
#include "internal.h"

static long task_of(const Finding *finding)
{
    return HAS(finding, task) ? (long)finding->task : NO_NUMBER;
}

static int compare_tasks(const void *a, const void *b)
{
    const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
    if (task_of(first) != task_of(second))
        return task_of(first) < task_of(second) ? -1 : 1;
    return (first->position > second->position) - (first->position < second->position);
}

/* Gives each task that a failed log tells apart its own evidence, and returns how many. */
static size_t split_by_task(Evidence *log, Evidence **pieces, struct arena *arena)
{
    bool has_failed_task = false;
    for (size_t i = 0; i < log->n_findings; i++)
        has_failed_task |= HAS(log->findings[i], task) && !log->findings[i]->was_survived;
    pieces[0] = log;
    if (!has_failed_task || (HAS(log, exit_code) && !log->exit_code))
        return 1;

    qsort(log->findings, log->n_findings, sizeof(Finding *), compare_tasks);
    size_t count = 0;
    for (size_t i = 0; i < log->n_findings; i++) {
        const Finding *finding = log->findings[i];
        if (!i || task_of(finding) != task_of(log->findings[i - 1])) {
            /* The exit code and the last lines are the launcher's, and no one task's. */
            Evidence *piece = pieces[count++] = message_new(OUR_TYPE(evidence), arena);
            piece->status = EVIDENCE_STATUS(LOGGED);
            piece->findings = log->findings + i;
            SET_TEXT(piece, source, log->source);
            SET_IF(piece, member, HAS(finding, task), finding->task);
        }
        pieces[count - 1]->n_findings++;
    }
    return count;
}

/* A watchdog's line may give the rank within some smaller group. */
static bool tells_own_rank(const Finding *finding)
{
    return HAS(finding, rank) && !finding->is_inferred && !finding->has_watchdogs_rank;
}

static bool agrees_with_findings(const Evidence *log, int rank)
{
    for (size_t i = 0; i < log->n_findings; i++)
        if (tells_own_rank(log->findings[i]) && log->findings[i]->rank != (uint32_t)rank)
            return false;
    return true;
}

static void give_rank(Evidence *log, uint32_t rank)
{
    SET(log, rank, rank);
    size_t kept = 0;
    for (size_t i = 0; i < log->n_findings; i++) {
        Finding *finding = log->findings[i];
        if (finding->has_watchdogs_rank && finding->rank != rank && finding->collective)
            finding->collective->name = "";
        if (finding->has_watchdogs_rank)
            finding->rank = rank;
        if (!finding->is_inferred || finding->kind != KIND(HANG))
            log->findings[kept++] = finding;
    }
    log->n_findings = kept;
}

static void assign_ranks(Evidence *const *logs, size_t count)
{
    /* If one name misleads, or two give the same rank, then none can be trusted. */
    struct table seen = {0};
    bool is_trusted = true;
    for (size_t i = 0; i < count && is_trusted; i++) {
        int rank = layout_rank(logs[i]->source);
        if (rank == NO_NUMBER)
            continue;
        is_trusted = agrees_with_findings(logs[i], rank) && !table_get(&seen, 0, (uint64_t)rank);
        table_put(&seen, 0, (uint64_t)rank, logs[i]);
    }
    free(seen.slots);
    for (size_t i = 0; i < count && is_trusted; i++)
        if (layout_rank(logs[i]->source) != NO_NUMBER)
            give_rank(logs[i], (uint32_t)layout_rank(logs[i]->source));
}

/* A rank is silent only if no log at all has its words. */
static void drop_false_silence(Evidence *const *logs, size_t count)
{
    struct table speakers = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < logs[i]->n_findings; j++) {
            Finding *finding = logs[i]->findings[j];
            const uint32_t *rank = HAS(finding, rank)   ? &finding->rank
                                   : HAS(logs[i], rank) ? &logs[i]->rank
                                                        : NULL;
            if (rank && !finding->is_inferred && !finding->was_survived && !finding->is_reaction)
                table_put(&speakers, 0, *rank, finding);
        }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < logs[i]->n_findings; j++) {
            Finding *finding = logs[i]->findings[j];
            finding->was_survived |= finding->is_inferred && table_get(&speakers, 0, finding->rank);
        }
    free(speakers.slots);
}

static const char *what_would_settle(const Group *cause)
{
    switch (cause ? cause->kind : KIND(HANG)) {
    case KIND(HANG):
    case KIND(MISMATCH):
        return "Every rank's log or flight recorder's dump would settle it, and so would `rollcall "
               "run`.";
    case KIND(KILLED):
    case KIND(VANISHED):
    case KIND(GPU_FAULT):
        return "That node's kernel log (dmesg) would settle it.";
    default:
        return "Running the job under `rollcall run` would settle it.";
    }
}

static Diagnosis *with_own_verdict(Diagnosis *read, Diagnosis *said, struct arena *arena)
{
    if (read->state == DIAGNOSIS_STATE(STOPPED) && said->state == DIAGNOSIS_STATE(STALLED)) {
        read->summary = arena_printf(arena, "%s Before that: %s", read->summary, said->summary);
        return read;
    }
    const Group *cause = read->cause;
    if (cause && cause->kind == said->cause->kind &&
        text_equal(TEXT_OR_NULL(cause, ranks), TEXT_OR_NULL(said->cause, ranks))) {
        read->summary = said->summary;
        read->confidence = said->confidence;
        return read;
    }
    if (read->state == DIAGNOSIS_STATE(FAILED) && said->state == DIAGNOSIS_STATE(STALLED))
        said->state = read->state;
    return said;
}

Diagnosis *log_files_diagnose(Evidence *const *logs, size_t count, struct arena *arena)
{
    assign_ranks(logs, count);
    drop_false_silence(logs, count);
    size_t most = count;
    Diagnosis *said = NULL, *mended = NULL;
    for (size_t i = 0; i < count; i++) {
        most += logs[i]->n_findings;
        if (logs[i]->verdict && !logs[i]->verdict->cause)
            mended = logs[i]->verdict;
        else if (logs[i]->verdict && (!said || said->confidence != CONFIDENCE(PROVEN)))
            said = logs[i]->verdict;
    }
    Evidence **members = arena_array(arena, most, sizeof *members);
    struct inquiry inquiry = {.members = members, .has_barrier = true, .is_settled = true};
    for (size_t i = 0; i < count; i++)
        inquiry.member_count += split_by_task(logs[i], members + inquiry.member_count, arena);
    Diagnosis *diagnosis = diagnose(&inquiry, arena);
    if (said)
        return with_own_verdict(diagnosis, said, arena);
    if (mended && diagnosis->state == DIAGNOSIS_STATE(FINISHED))
        diagnosis->summary = mended->summary;
    if (diagnosis->state == DIAGNOSIS_STATE(FAILED) && diagnosis->confidence != CONFIDENCE(PROVEN))
        diagnosis->summary =
            arena_printf(arena, "%s %s", diagnosis->summary, what_would_settle(diagnosis->cause));
    for (size_t i = 0; i < count; i++)
        if (logs[i]->has_too_many_processes)
            diagnosis->summary = arena_printf(
                arena,
                "%s %s has errors of over %d processes, and the later ones were not told apart.",
                diagnosis->summary, logs[i]->source, MAX_WRITERS);
    return diagnosis;
}
