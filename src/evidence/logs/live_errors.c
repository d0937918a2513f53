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
    return is_outer(writer) && writer->error.form == AS_TRACEBACK &&
           kind_is_own(writer->error.kind) && seen->last_uncaught > writer->error.when.position &&
           !seen->has_unexplained_ending &&
           (seen->has_own_error || seen->has_named_ending || seen->count == 1);
}

struct error_choice *live_errors_choose(const struct log_reader *reader, struct arena *arena)
{
    struct error_choice *choices = arena_array(arena, reader->writer_count, sizeof *choices);
    const struct ranks_seen *seen = survey_ranks(reader, arena);
    for (size_t i = 0; i < reader->writer_count; i++) {
        const struct writer *writer = reader->writers[i];
        bool is_live = error_is_live(reader, &writer->error);
        choices[i].is_live = is_live && !was_handled(writer, &seen[i]);
        if (is_outer(writer))
            choices[i].is_repeated |= is_vague_abort(&writer->error) && seen[i].has_live_error;
        else if (is_live)
            choices[writer->outer->number].is_repeated |=
                repeats(&writer->outer->error, &writer->error);
    }
    return choices;
}
