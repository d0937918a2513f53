#include "evidence/logs/log_file.h"

#include <stdlib.h>

#include "internal.h"

enum { LAST_LINES = 10 };

void log_file_feed(struct log_file *file, const struct buf *piece)
{
    log_reader_feed(file->reader, 0, piece->data, piece->size, 0);
    size_t fresh = piece->size < MAX_OUTPUT_BYTES ? piece->size : MAX_OUTPUT_BYTES;
    if (fresh == MAX_OUTPUT_BYTES)
        file->tail.size = 0;
    buf_add(&file->tail, piece->data + piece->size - fresh, fresh);
}

static void add_last_line(void *excerpt, char *text, UNUSED size_t size)
{
    excerpt_add_before(excerpt, text);
}

static char *last_lines(const struct buf *tail, struct arena *arena)
{
    struct excerpt excerpt = {0};
    struct line_assembler lines = {.on_line = add_last_line, .context = &excerpt};
    lines_feed(&lines, tail->data, tail->size);
    lines_break(&lines);

    const char *text = buf_text(&excerpt.output);
    size_t start = excerpt.output.size;
    for (int newlines = 0; start > 0; start--)
        if (text[start - 1] == '\n' && ++newlines > LAST_LINES)
            break;
    char *last = *text ? arena_strdup(arena, text + start) : NULL;
    buf_free(&excerpt.output);
    return last;
}

Evidence *log_file_finish(struct log_file *file, const char *name, struct arena *arena)
{
    log_reader_break(file->reader, 0, 0);
    Evidence *log = message_new(OUR_TYPE(evidence), arena);
    log->status = EVIDENCE_STATUS(LOGGED);
    log->findings = log_reader_findings(file->reader, arena, &log->n_findings);
    SET_TEXT(log, source, name);
    SET_TEXT(log, last_output, last_lines(&file->tail, arena));
    log_reader_free(file->reader);
    buf_free(&file->tail);
    return log;
}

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

size_t log_file_split_by_task(Evidence *log, Evidence **pieces, struct arena *arena)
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

/* Only "rank" says what a number in a name counts. Others may be jobs, nodes or attempts. */
static int rank_in_name(const char *path)
{
    int rank = NO_NUMBER;
    for (const char *at = path; (at = strcasestr(at, "rank")); at++) {
        size_t before = (size_t)(at - path);
        before -= before && strchr("_-.", at[-1]);
        if ((at > path && is_lower(at[-1])) || ends_with(path, before, "local") ||
            ends_with(path, before, "node"))
            continue;
        const char *number = at + strlen("rank");
        skip_number(*number && strchr("_-.=", *number) ? number + 1 : number, &rank);
    }
    return rank;
}

static bool agrees_with_findings(const Evidence *log, int rank)
{
    for (size_t i = 0; i < log->n_findings; i++)
        if (HAS(log->findings[i], rank) && log->findings[i]->rank != (uint32_t)rank)
            return false;
    return true;
}

void log_files_assign_ranks(Evidence *const *logs, size_t count)
{
    /* If one name misleads, or two give the same rank, then none can be trusted. */
    struct table seen = {0};
    bool is_trusted = true;
    for (size_t i = 0; i < count && is_trusted; i++) {
        int rank = rank_in_name(logs[i]->source);
        if (rank == NO_NUMBER)
            continue;
        is_trusted = agrees_with_findings(logs[i], rank) && !table_get(&seen, 0, (uint64_t)rank);
        table_put(&seen, 0, (uint64_t)rank, logs[i]);
    }
    free(seen.slots);
    for (size_t i = 0; i < count && is_trusted; i++) {
        int rank = rank_in_name(logs[i]->source);
        if (rank != NO_NUMBER)
            SET(logs[i], rank, (uint32_t)rank);
    }
}
