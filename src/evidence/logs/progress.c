/*
 * Every ordinary line passes here. Training output after an error shows that the job went on, but a
 * dying process prints plenty too, so only a step, a loss or a moving bar counts.
 */
#include <strings.h>

#include "internal.h"

enum {
    /* A bar is drawn once more as it closes, and another rank's may be one step ahead. */
    ADVANCES_OF_A_LIVE_BAR = 2,
    /* A job works on for a moment after a signal. Much more than that is a requeued job. */
    PROGRESS_AFTER_A_REQUEUE = 20,
};

/* Whether a word such as "step" or "loss" leads up to the number at `at`. */
static bool is_counted(const char *text, const char *at)
{
    static const char *const words[] = {"step", "loss", "iter", "iteration", "epoch", "batch"};
    while (at > text && (at[-1] == ' ' || strchr(":='\"[(#", at[-1])))
        at--;
    if (at == text || is_digit(at[-1]))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if ((size_t)(at - text) >= size && (at[-1] | ' ') == words[i][size - 1] &&
            strncasecmp(at - size, words[i], size) == 0)
            return true;
    }
    return false;
}

bool progress_is_in(const struct line *line)
{
    static const char *const farewells[] = {"wandb:", "srun:", "Error",  "rror ",    "ailed",
                                            "aving",  "aved",  "xiting", "xception", NULL};
    for (const char *at = line->text; *at; at++)
        if (is_digit(*at) && at > line->text && !is_digit(at[-1]) && is_counted(line->text, at))
            return !contains_any(line->text, farewells);
    return false;
}

static bool read_bar(const struct line *line, struct progress_bar *bar)
{
    const char *counts = skip_spaces(skip_past(skip_past(line->text, "%|"), "|"));
    return skip_number(skip_word(skip_number(counts, &bar->count), "/"), &bar->total) != NULL;
}

static bool shows_work(struct log_reader *reader, const struct line *line)
{
    struct progress_bar bar = {0};
    if (!read_bar(line, &bar))
        return progress_is_in(line);
    bool has_advanced = bar.total == reader->bar.total && bar.count > reader->bar.count;
    bar.advances = reader->bar.advances;
    if (has_advanced && bar.advances < ADVANCES_OF_A_LIVE_BAR)
        bar.advances++;
    reader->bar = bar;
    return has_advanced && bar.advances == ADVANCES_OF_A_LIVE_BAR;
}

static void clear_writer(struct log_reader *reader, struct writer *writer, bool is_bar)
{
    struct logged_error *error = &writer->error;
    writer->message_lines_left = 0;
    /* Unlabelled output may be another process's, so it does not undo what is known to be fatal. */
    bool is_fatal = error->form == AS_FATAL_MESSAGE || error->is_uncaught;
    error->may_precede_flush &=
        !is_bar && reader->now.bytes - error->when.bytes <= STDOUT_BUFFER_BYTES;
    if (error->kind && !error->was_outlived && !is_fatal && !error->may_precede_flush) {
        error->was_outlived = true;
        reader->revision++;
    }
}

void progress_note_restart(struct log_reader *reader)
{
    reader->restart_position = reader->now.position;
    reader->is_step_ending = false;
    reader->revision++;
}

/* Most lines come long after the last error, and need not be looked at. */
static bool is_anything_to_survive(struct log_reader *reader, const struct writer *writer)
{
    if (reader->seen_revision != reader->revision)
        reader->progress_at_revision = reader->now.progress;
    reader->seen_revision = reader->revision;
    return (writer && writer->error.kind && !writer->error.was_outlived) ||
           (reader->revision &&
            reader->now.progress - reader->progress_at_revision <= PROGRESS_AFTER_A_REQUEUE);
}

void progress_line_read(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    if (writer)
        writer->error.lines_after++;
    /* A sample of the lines is enough to tell, and costs a log with no steps little. */
    if (reader->is_whole && !reader->has_trained &&
        (reader->now.position < 1000 || reader->now.position % 7 == 0))
        reader->has_trained = progress_is_in(line);
    if (!is_anything_to_survive(reader, writer) || !shows_work(reader, line))
        return;
    reader->now.progress++;
    if (reader->now.progress - reader->last_error.progress <= PROGRESS_TO_CLEAR_ANOTHER ||
        reader->now.progress - reader->last_failed_exit.progress == 1)
        reader->revision++;
    if (writer)
        clear_writer(reader, writer, strstr(line->text, "%|"));

    struct writer *outer = writer ? writer->outer : writer_find(reader, line->label, NOBODY);
    if (outer && outer->may_restart &&
        reader->now.progress - reader->last_failed_exit.progress >= PROGRESS_TO_CLEAR_ANOTHER) {
        outer->may_restart = false;
        progress_note_restart(reader);
    }
    struct logged_error *stop = &reader->stop;
    if (stop->kind && !stop->was_outlived &&
        reader->now.progress - stop->when.progress >= PROGRESS_AFTER_A_REQUEUE) {
        stop->was_outlived = true;
        if (outer)
            outer->was_stopped = false;
        progress_note_restart(reader);
    }
}
