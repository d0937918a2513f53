/* Which of a writer's errors says best what happened to it. */
#include <stdlib.h>

#include "internal.h"

enum { MESSAGE_LINES = 12 };

bool error_is_live(const struct log_reader *reader, const struct logged_error *error)
{
    if (!error->kind || error->was_outlived || error->when.position < reader->restart_position)
        return false;
    if (error->is_uncaught || error->form == AS_FATAL_MESSAGE)
        return true;
    if (error->may_precede_flush && reader->now.bytes - error->when.bytes <= STDOUT_BUFFER_BYTES)
        return true;
    uint64_t progress = reader->now.progress - error->when.progress;
    return progress < (error->form == AS_MESSAGE ? 1 : PROGRESS_TO_CLEAR_ANOTHER);
}

/* Takes a place among the errors that keep an excerpt, if need be from one that was survived. */
static bool claim_excerpt(struct log_reader *reader, struct logged_error *error)
{
    struct logged_error **places = reader->with_excerpt[error->kind], **place = NULL;
    for (size_t i = 0; i < EXCERPTS_OF_A_KIND; i++) {
        if (places[i] == error)
            return true;
        if (!places[i] || places[i]->kind != error->kind || !error_is_live(reader, places[i]))
            place = &places[i];
    }
    if (place && *place && (*place)->kind == error->kind)
        excerpt_free(&(*place)->excerpt);
    if (place)
        *place = error;
    return place;
}

static void keep(struct log_reader *reader, struct logged_error *slot, struct logged_error error,
                 const char *text)
{
    excerpt_free(&slot->excerpt);
    free(slot->line);
    *slot = error;
    slot->when = reader->now;
    bool is_whole = claim_excerpt(reader, slot);
    /* Exceptions are grouped by their lines, so a shortened one would seem to be another error. */
    bool needs_line = is_whole || error.kind == KIND(EXCEPTION);
    slot->line = clipped_copy(skip_spaces(text), needs_line ? MAX_LINE_BYTES : SHORT_LINE_BYTES);
    if (is_whole) {
        if (!slot->excerpt)
            slot->excerpt = xcalloc(1, sizeof *slot->excerpt);
        excerpt_add_before(slot->excerpt, text);
    } else {
        excerpt_free(&slot->excerpt);
    }
    reader->revision++;
}

static void forget_displaced(struct log_reader *reader)
{
    excerpt_free(&reader->displaced.excerpt);
    free(reader->displaced.line);
    reader->displaced = (struct logged_error){0};
    reader->displaced_from = NULL;
}

static void swap_with_displaced(struct log_reader *reader, struct writer *writer)
{
    struct logged_error other = reader->displaced;
    reader->displaced = writer->error;
    reader->displaced_from = writer;
    writer->error = other;
}

void error_refine(struct log_reader *reader, struct writer *writer, Kind kind, const char *reason)
{
    struct logged_error *error = &writer->error;
    if (reader->displaced_from == writer && kind_is_victims(kind)) {
        swap_with_displaced(reader, writer);
        forget_displaced(reader);
        writer->message_lines_left = 0;
    } else {
        error->kind = kind;
        error->is_vague &= kind == KIND(EXCEPTION);
    }
    if (reason && error->kind == kind) {
        const char *source = strstr(error->line, "NCCL error") ? "NCCL error: " : "";
        AUTO_FREE char *line = xasprintf("%.*s: %s%s", (int)strcspn(error->line, ":"), error->line,
                                         source, skip_spaces(reason));
        free(error->line);
        error->line = clipped_copy(line, MAX_LINE_BYTES);
    }
    if (!claim_excerpt(reader, error))
        excerpt_free(&error->excerpt);
    reader->revision++;
}

void error_note(struct log_reader *reader, struct logged_error *slot, Kind kind, const char *text)
{
    free(slot->line);
    *slot = (struct logged_error){
        .kind = kind, .when = reader->now, .line = clipped_copy(text, MAX_LINE_BYTES)};
    reader->revision++;
}

static bool is_specific(Kind kind)
{
    return kind_is_own(kind) && kind != KIND(EXCEPTION);
}

/* Whether the later exception of a chain says more than the one chosen so far. */
static bool wins_in_chain(const struct logged_error *earlier, Kind later, enum link link)
{
    if (earlier->is_wrapper && link == WRAPPED_BY_IT)
        return is_specific(later) || !is_specific(earlier->kind);
    if (is_specific(earlier->kind) || kind_is_external(earlier->kind))
        return false;
    if (is_specific(later))
        return true;
    if (link == FURTHER_MEMBER)
        return kind_is_own(later) && !kind_is_own(earlier->kind);
    if (kind_is_victims(earlier->kind))
        return kind_is_victims(later);
    /* A wrapper says less than its cause, and cleaning up often fails on a peer that has left. */
    bool is_loop_end = skip_word(earlier->line, "StopIteration") != NULL;
    return kind_is_own(later) != (link == RAISED_FROM) || link == WRAPPED_BY_IT || is_loop_end ||
           earlier->is_vague;
}

/* Whether a later, separate error outranks the earlier one, with no training output between. */
static bool wins_alone(const struct writer *writer, const struct logged_error *later)
{
    const struct logged_error *earlier = &writer->error;
    if (kind_is_external(later->kind))
        return earlier->form == AS_MESSAGE;
    /* A script without `set -e` runs its next stage, which then misses what this one was to make.
     */
    bool has_ended_stage =
        earlier->is_uncaught || (is_specific(earlier->kind) && !earlier->was_caught);
    if (later->lacks_input && !earlier->lacks_input && has_ended_stage &&
        kind_is_own(earlier->kind))
        return false;
    if (kind_is_own(earlier->kind) && kind_is_own(later->kind))
        return later->form == AS_TRACEBACK
                   ? !earlier->is_uncaught || later->is_uncaught
                   : earlier->form == AS_MESSAGE && later->form > AS_MESSAGE;
    /* Lines without a rank may be two processes', and then the one with its own error matters. */
    if (kind_is_own(earlier->kind))
        return later->form == AS_TRACEBACK && !is_outer(writer);
    if (kind_is_own(later->kind))
        return later->form > AS_MESSAGE && (is_outer(writer) || earlier->form != AS_FATAL_MESSAGE);
    return earlier->form == AS_MESSAGE && later->form > AS_MESSAGE;
}

/* A program that catches its last error, to print it and exit, would catch a victim's as well. */
static bool may_follow_handled(const struct logged_error *earlier, const struct logged_error *later)
{
    return earlier->was_caught && !earlier->is_uncaught && kind_is_own(earlier->kind) &&
           kind_is_victims(later->kind) && later->form >= AS_FATAL_MESSAGE && !later->was_caught;
}

void error_record(struct log_reader *reader, struct writer *writer, struct logged_error error,
                  const char *text, enum link link)
{
    bool is_live = error_is_live(reader, &writer->error);
    bool is_chained = link != NO_LINK && writer->error.kind && !writer->lost_kind;
    /* An interrupt lands anywhere, and the code that it cuts short may then fail in any way. */
    if (link != NO_LINK && kind_is_external(writer->lost_kind))
        error.kind = writer->lost_kind;
    if (error.was_outlived && is_live) {
        excerpt_free(&error.excerpt);
        return;
    }
    if (!is_live)
        writer->error_count = 0;
    if (!is_chained && (error.form > AS_MESSAGE || !is_live))
        writer->error_count++;
    if (!error.was_outlived) {
        reader->last_error = reader->now;
        reader->bar = (struct progress_bar){0};
    }

    bool wins = is_chained ? wins_in_chain(&writer->error, error.kind, link)
                           : !is_live || wins_alone(writer, &error);
    writer->lost_kind = !wins && !is_chained ? error.kind : KIND(KIND_UNSPECIFIED);
    if (!wins) {
        if (!is_chained && may_follow_handled(&writer->error, &error))
            writer->error.later_kind = error.kind;
        excerpt_free(&error.excerpt);
        excerpt_add_after(writer->error.excerpt, text);
        writer->message_lines_left = 0;
        reader->revision++;
        return;
    }
    if (reader->displaced_from == writer)
        forget_displaced(reader);
    if (error.is_vague && !is_chained && is_live && is_outer(writer) &&
        kind_is_own(writer->error.kind)) {
        forget_displaced(reader);
        swap_with_displaced(reader, writer);
    }
    keep(reader, &writer->error, error, text);
    writer->message_lines_left = MESSAGE_LINES;
    writer->is_before_reason = false;
}

void error_record_stop(struct log_reader *reader, struct writer *writer, Kind kind,
                       const char *text)
{
    writer->outer->was_stopped = true;
    reader->is_step_ending = true;
    struct logged_error *stop = &reader->stop;
    bool is_news = !stop->kind || stop->was_outlived;
    bool gives_reason = stop->kind == KIND(STOPPED_BY_LAUNCHER) && !strstr(stop->line, "CANCELLED");
    if (!is_news && !gives_reason && kind <= stop->kind)
        return;
    struct moment first = is_news ? reader->now : stop->when;
    keep(reader, stop, (struct logged_error){.kind = kind, .form = AS_FATAL_MESSAGE}, text);
    stop->when = first;
}
