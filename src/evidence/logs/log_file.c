#include "evidence/logs/log_file.h"

#include <stdlib.h>

#include "internal.h"

enum { LAST_LINES = 10 };

struct log_file log_file_start(bool is_known_to_fail)
{
    struct log_file file = {log_reader_new(), {0}};
    file.reader->is_known_to_fail = is_known_to_fail;
    file.reader->is_whole = file.reader->streams[0].may_be_pasted = true;
    return file;
}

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
    log->verdict = own_lines_verdict(file->reader, arena);
    log->has_too_many_processes = file->reader->is_full;
    log_reader_free(file->reader);
    buf_free(&file->tail);
    return log;
}
