/*
 * Chooses the errors that count against a job. errors.c judges each writer alone, but an error
 * without a rank can only be judged beside those of the ranks that share its outer writer.
 */
#include "internal.h"

/* Whether the outer writer's unlabelled error is this rank's, printed once more. */
static bool repeats(const struct logged_error *unlabelled, const struct logged_error *error)
{
    if (unlabelled->kind != error->kind)
        return false;
    return unlabelled->form == AS_MESSAGE || kind_is_victims(error->kind) ||
           strncmp(unlabelled->line, error->line, SHORT_LINE_BYTES / 2) == 0;
}

/* A process that exits with an error often aborts on its way out, in words without a rank. */
static bool is_vague_abort(const struct logged_error *error)
{
    return error->kind == KIND(CRASH) && error->is_vague;
}

/* What the ranks within one outer writer have shown. */
struct ranks_seen {
    uint64_t last_uncaught; /* its position */
    unsigned count;
    bool has_live_error, has_own_error, has_named_ending, has_unexplained_ending;
    bool has_all_inputs;
};

static struct ranks_seen *survey_ranks(const struct log_reader *reader, struct arena *arena)
{
    struct ranks_seen *all = arena_array(arena, reader->writer_count, sizeof *all);
    for (size_t i = 0; i < reader->writer_count; i++) {
        const struct writer *writer = reader->writers[i];
        struct ranks_seen *seen = &all[writer->outer->number];
        seen->has_live_error |= !is_outer(writer) && error_is_live(reader, &writer->error);
        if (is_outer(writer) || !writer->error.kind || !writer->error.is_uncaught)
            continue;
        seen->count++;
        seen->has_all_inputs |= !writer->error.lacks_input;
        seen->has_own_error |= kind_is_own(writer->error.kind);
        if (writer->error.when.position > seen->last_uncaught)
            seen->last_uncaught = writer->error.when.position;
    }
    for (size_t i = 0; i < reader->ending_count; i++) {
        const struct ending *ending = reader->endings[i];
        struct process_id id = NOBODY;
        id.rank = ending->id.rank != NO_NUMBER ? ending->id.rank : ending->id.task;
        if (id.rank == NO_NUMBER)
            continue;
        all[ending->outer->number].has_named_ending = true;
        all[ending->outer->number].has_unexplained_ending |=
            ending->exit_code > 0 && !writer_find(reader, ending->outer->label, id);
    }
    return all;
}

/*
 * PyTorch puts the rank before an exception that nothing caught. So an earlier traceback without
 * one was handled, unless it may be the last words of some other process.
 */
static bool was_handled(const struct writer *writer, const struct ranks_seen *seen)
{
    bool is_earlier_stage =
        !seen->has_all_inputs && !writer->error.was_caught && writer->error.kind != KIND(EXCEPTION);
    return is_outer(writer) && writer->error.form == AS_TRACEBACK && !is_earlier_stage &&
           kind_is_own(writer->error.kind) && seen->last_uncaught > writer->error.when.position &&
           (seen->has_unexplained_ending
                ? seen->has_own_error && seen->count > 1
                : seen->has_own_error || seen->has_named_ending || seen->count == 1);
}

/* Ray hands an actor's uncaught exception to the driver, so what the actor prints it has caught. */
static bool is_printed_by_actor(const struct writer *writer)
{
    return writer->id.pid != NO_NUMBER && writer->error.kind == KIND(EXCEPTION) &&
           !writer->error.is_uncaught && !writer->is_margin_sure;
}

/* What the log as a whole has shown. */
struct failures_seen {
    uint64_t last_of_task; /* the position of the last error that has a task's label */
    size_t count;
    bool has_victim;
};

static struct failures_seen survey_failures(const struct log_reader *reader)
{
    struct failures_seen seen = {.count = reader->ending_count};
    for (size_t i = 0; i < reader->writer_count; i++) {
        const struct writer *writer = reader->writers[i];
        if (!error_is_live(reader, &writer->error) || writer->error.is_usual_at_exit)
            continue;
        seen.has_victim |= kind_is_victims(writer->error.kind);
        seen.count += !is_printed_by_actor(writer);
        if (writer->id.task != NO_NUMBER && !writer->error.lacks_input &&
            writer->error.when.position > seen.last_of_task)
            seen.last_of_task = writer->error.when.position;
    }
    return seen;
}

/* Where tasks have labels, what has none is the batch script's, which went on to start them. */
static bool is_helpers(const struct writer *writer, struct failures_seen seen)
{
    return !writer->label && is_outer(writer) && writer->error.form == AS_TRACEBACK &&
           writer->error.when.position < seen.last_of_task;
}

static bool has_talked_on(const struct log_reader *reader, const struct writer *writer,
                          struct failures_seen seen)
{
    enum { LONGEST_MESSAGE_LINES = 10 };
    return is_printed_by_actor(writer) && !seen.count &&
           (writer->error_count > 1 ||
            (writer->error.was_logged && writer->error.lines_after > 1) ||
            reader->now.position > writer->error.when.position + LONGEST_MESSAGE_LINES);
}

/* A log that shows a stop from outside, or no failure at all, needs more than these to have one. */
static bool is_noise(const struct log_reader *reader, const struct logged_error *error,
                     struct failures_seen seen)
{
    uint64_t stop = reader->stop.was_outlived ? 0 : reader->stop.when.position;
    uint64_t failed_exit = reader->last_failed_exit.position;
    if (!reader->is_whole)
        return false;
    if (error->is_usual_at_exit)
        return stop || (!seen.count && !reader->is_known_to_fail);
    return error->was_caught && !error->is_uncaught && error->kind == KIND(EXCEPTION) &&
           stop > error->when.position && (!failed_exit || failed_exit > stop) && !seen.has_victim;
}

struct error_choice *live_errors_choose(const struct log_reader *reader, struct arena *arena)
{
    struct error_choice *choices = arena_array(arena, reader->writer_count, sizeof *choices);
    const struct ranks_seen *seen = survey_ranks(reader, arena);
    struct failures_seen failures = survey_failures(reader);
    for (size_t i = 0; i < reader->writer_count; i++) {
        const struct writer *writer = reader->writers[i];
        bool is_live = error_is_live(reader, &writer->error);
        choices[i].is_live =
            is_live && !was_handled(writer, &seen[i]) && !is_helpers(writer, failures) &&
            !has_talked_on(reader, writer, failures) && !is_noise(reader, &writer->error, failures);
        if (is_outer(writer))
            choices[i].is_repeated |= is_vague_abort(&writer->error) && seen[i].has_live_error;
        else if (is_live)
            choices[writer->outer->number].is_repeated |=
                repeats(&writer->outer->error, &writer->error);
    }
    return choices;
}
