/* Sends each line to the part that understands it. internal.h lists them. */
#include <stdlib.h>

#include "base/text.h"
#include "evidence/logs/steps.h"
#include "internal.h"

static void read_line(struct log_reader *reader, struct line line)
{
    reader->now.position++;
    reader->now.bytes += line.size;
    if (own_lines_read(reader, &line))
        return;
    if (reader->is_whole) {
        silent_ranks_note_speaker(&reader->silent, line.writer.rank);
        if (reader->silent.is_listing)
            silent_ranks_read(reader, &line);
    }
    if (reader->steps)
        step_tracker_read(reader->steps, line.text, true);
    struct writer *writer = writer_find(reader, line.label, line.writer);
    if (writer && writer->margin)
        margin_strip(writer, &line);
    /* A summary may be all that is left of a log, with no earlier line to make its writer. */
    if (!writer && skip_word(line.text, "  host      :"))
        writer = writer_of(reader, &line);
    bool was_quoting = writer && writer->is_quoting;
    if (was_quoting && !writer->quote_indent && launchers_read(reader, &line))
        return;
    if (writer && is_outer(writer)) {
        if (summary_read(reader, writer, &line))
            return;
        if (line.is_quoted)
            writer = writer->quoted;
    }
    if (!tracebacks_read(reader, writer, &line) && !launchers_read(reader, &line) &&
        !messages_read(reader, writer, &line))
        progress_line_read(reader, writer, &line);
}

/* Two ranks' writes can share a line, and then each part is a line of its own. */
static void on_line(void *context, char *text, size_t size)
{
    struct line line = {.text = text, .size = size, .writer = NOBODY};
    /* Ray's driver says how many more workers printed the same. */
    char *repeats = ends_with(text, size, "x across cluster]") ? strstr(text, " [repeated ") : NULL;
    if (repeats) {
        *repeats = '\0';
        line.size = (size_t)(repeats - text);
    }
    text_skip_bom(&line.text, &line.size);
    for (;;) {
        prefixes_strip(&line);
        const char *intruder = prefixes_find_intruder(&line);
        if (!intruder)
            break;
        struct line first = line;
        first.size = (size_t)(intruder - line.text);
        text[intruder - text] = '\0';
        read_line(context, first);
        text[intruder - text] = '[';

        line.text = intruder;
        line.size -= first.size;
        line.writer.rank = line.writer.local_rank = NO_NUMBER;
        line.severity = 0;
    }
    if (line.size)
        read_line(context, line);
}

struct log_reader *log_reader_new(void)
{
    struct log_reader *reader = xcalloc(1, sizeof *reader);
    for (size_t i = 0; i < LOG_STREAMS; i++) {
        reader->streams[i].on_line = on_line;
        reader->streams[i].context = reader;
    }
    return reader;
}

void log_reader_free(struct log_reader *reader)
{
    if (!reader)
        return;
    writers_free(reader);
    endings_free(reader);
    excerpt_free(&reader->stop.excerpt);
    free(reader->stop.line);
    free(reader->oom_kill.line);
    free(reader->trap.line);
    free(reader->complaint.line);
    excerpt_free(&reader->displaced.excerpt);
    free(reader->displaced.line);
    free(reader->verdict);
    free(reader);
}

void log_reader_feed(struct log_reader *reader, int stream, const char *bytes, size_t size,
                     uint64_t now)
{
    reader->now.time_ns = now;
    lines_feed(&reader->streams[stream], bytes, size);
}

void log_reader_break(struct log_reader *reader, int stream, uint64_t now)
{
    reader->now.time_ns = now;
    lines_break(&reader->streams[stream]);
}

void log_reader_follow_steps(struct log_reader *reader, struct step_tracker *tracker)
{
    reader->steps = tracker;
}

static void on_unfinished_line(void *tracker, char *text, size_t size)
{
    struct line line = {.text = text, .size = size, .writer = NOBODY};
    prefixes_strip(&line);
    step_tracker_read(tracker, line.text, false);
}

void log_reader_peek_at_steps(const struct log_reader *reader)
{
    for (size_t i = 0; i < LOG_STREAMS && reader->steps; i++) {
        struct line_assembler copy = reader->streams[i];
        copy.on_line = on_unfinished_line;
        copy.context = reader->steps;
        lines_break(&copy);
    }
}

uint64_t log_reader_revision(const struct log_reader *reader)
{
    return reader->revision;
}
