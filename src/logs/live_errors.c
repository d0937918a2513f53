/*
 * Chooses the errors that count against a job. errors.c judges each voice alone, but an error
 * without a rank can only be judged beside those of the ranks that share its origin.
 */
#include "internal.h"

/* Whether the origin's unlabelled error is this rank's, printed once more. */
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

/* What the ranks within one origin have shown. */
struct ranks_seen {
    uint64_t last_uncaught; /* its position */
    unsigned count;
    bool has_live_error, has_own_error, has_named_ending, has_unexplained_ending;
};

static struct ranks_seen *survey_ranks(const struct log_reader *reader, struct arena *arena)
{
    struct ranks_seen *all = arena_array(arena, reader->voice_count, sizeof *all);
    for (size_t i = 0; i < reader->voice_count; i++) {
        const struct voice *voice = reader->voices[i];
        struct ranks_seen *seen = &all[voice->origin->number];
        seen->has_live_error |= !is_origin(voice) && error_is_live(reader, voice);
        if (is_origin(voice) || !voice->error.kind || !voice->error.is_uncaught)
            continue;
        seen->count++;
        seen->has_own_error |= kind_is_own(voice->error.kind);
        if (voice->error.when.position > seen->last_uncaught)
            seen->last_uncaught = voice->error.when.position;
    }
    for (size_t i = 0; i < reader->ending_count; i++) {
        const struct ending *ending = reader->endings[i];
        struct process_id id = NOBODY;
        id.rank = ending->id.rank != NO_NUMBER ? ending->id.rank : ending->id.task;
        if (id.rank == NO_NUMBER)
            continue;
        all[ending->origin->number].has_named_ending = true;
        all[ending->origin->number].has_unexplained_ending |=
            ending->exit_code > 0 && !voice_find(reader, ending->origin->label, id);
    }
    return all;
}

/*
 * PyTorch puts the rank before an exception that nothing caught. So an earlier traceback without
 * one was handled, unless it may be the last words of some other process.
 */
static bool was_handled(const struct voice *voice, const struct ranks_seen *seen)
{
    return is_origin(voice) && voice->error.form == AS_TRACEBACK &&
           kind_is_own(voice->error.kind) && seen->last_uncaught > voice->error.when.position &&
           !seen->has_unexplained_ending &&
           (seen->has_own_error || seen->has_named_ending || seen->count == 1);
}

struct error_choice *live_errors_choose(const struct log_reader *reader, struct arena *arena)
{
    struct error_choice *choices = arena_array(arena, reader->voice_count, sizeof *choices);
    const struct ranks_seen *seen = survey_ranks(reader, arena);
    for (size_t i = 0; i < reader->voice_count; i++) {
        const struct voice *voice = reader->voices[i];
        bool is_live = error_is_live(reader, voice);
        choices[i].is_live = is_live && !was_handled(voice, &seen[i]);
        if (is_origin(voice))
            choices[i].is_repeated |= is_vague_abort(&voice->error) && seen[i].has_live_error;
        else if (is_live)
            choices[voice->origin->number].is_repeated |=
                repeats(&voice->origin->error, &voice->error);
    }
    return choices;
}
