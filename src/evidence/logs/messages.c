/* Errors that come with no traceback, and the lines that go on from an error. */
#include "base/text.h"
#include "internal.h"
#include "python.h"

/* faulthandler lists every thread, innermost frame first. */
static bool read_dump(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    if (skip_word(line->text, "Current thread ") || skip_word(line->text, "Stack (most recent")) {
        writer->dump = IN_CRASHED_THREAD;
    } else if (skip_word(line->text, "Thread 0x")) {
        writer->dump = IN_DUMP;
    } else if (*line->text != ' ') {
        if (skip_word(line->text, "Extension modules:"))
            writer->dump = NO_DUMP;
        return false;
    }
    if (writer->dump == IN_CRASHED_THREAD) {
        AUTO_FREE char *frame = python_frame(line->text);
        if (frame)
            excerpt_add_outer_frame(writer->error.excerpt, frame);
        excerpt_add_after(writer->error.excerpt, line->text);
        reader->revision++;
    }
    return true;
}

/* Returns whether the line has told the error's kind. */
static bool continue_error(struct log_reader *reader, struct writer *writer,
                           const struct line *line, const struct signature *signature)
{
    struct logged_error *error = &writer->error;
    writer->message_lines_left--;
    bool is_open = error->kind == KIND(EXCEPTION) || error->is_wrapper;
    bool tells_kind = signature && is_open && signature->kind != error->kind &&
                      (signature->kind != KIND(EXCEPTION) || error->is_vague) &&
                      signature->use <= IN_EXCEPTION && !kind_is_external(signature->kind) &&
                      !line->severity && (error->is_vague || kind_is_own(signature->kind));
    /* NCCL's reason is on the line after its heading. */
    bool is_reason = writer->is_before_reason && !line->severity;
    writer->is_before_reason = error->is_vague && text_equal(line->text, "Last error:");
    if (tells_kind || is_reason)
        error_refine(reader, writer, tells_kind ? signature->kind : error->kind,
                     is_reason || kind_is_own(signature->kind) ? line->text : NULL);
    if ((tells_kind || !signature) && !progress_is_in(line) &&
        excerpt_add_after(error->excerpt, line->text))
        reader->revision++;
    return tells_kind;
}

/* NCCL numbers ranks within a group, and only in the default group is that the global rank. */
static struct writer *speaker_of(struct log_reader *reader, const struct line *line)
{
    struct line named = *line;
    if (named.writer.rank == NO_NUMBER)
        named.writer.rank = number_after(line->text, "(default_pg) Rank");
    /* Megatron's checks say "Rank 3, node gpu01, device 3". */
    if (named.writer.rank == NO_NUMBER && skip_past(line->text, ", node "))
        named.writer.rank = number_after(line->text, "Rank");
    bool asks_watchdog = named.writer.rank == NO_NUMBER && reader->is_whole;
    if (asks_watchdog)
        named.writer.rank = watchdog_rank(line->text);
    if (reader->is_whole)
        silent_ranks_note_speaker(&reader->silent, named.writer.rank);
    struct writer *writer = writer_of(reader, &named);
    writer->has_watchdogs_rank |= asks_watchdog && !is_outer(writer) && !writer->error.kind;
    return writer;
}

static bool says_it_goes_on(const struct line *line)
{
    static const char *const words[] = {"etrying",     "ill retry",     "kipping",
                                        "alling back", "ontinuing",     "ecovered",
                                        "gnoring",     "educing batch", NULL};
    return contains_any(line->text, words);
}

static bool follows_an_error(const struct log_reader *reader)
{
    return reader->last_error.position && reader->last_error.progress == reader->now.progress;
}

static void record_message(struct log_reader *reader, const struct line *line, const char *text,
                           const struct signature *signature)
{
    struct writer *writer = speaker_of(reader, line);
    if (kind_is_external(signature->kind)) {
        /* Slurm's notice lands at the end of whichever line was unfinished. */
        const char *notice = strstr(text, "slurmstepd");
        error_record_stop(reader, writer, signature->kind, notice ? notice : text);
        return;
    }
    if (signature->use == TRAP) {
        error_note(reader, &reader->trap, signature->kind, text);
        return;
    }
    if (signature->kind == KIND(COLLECTIVE_TIMEOUT))
        watchdog_read(writer, line);
    if (signature->kind == KIND(PEER_LOST) && reader->is_whole)
        silent_ranks_read(reader, line);
    bool is_fatal = signature->use == FATAL || signature->use == AFTERMATH;
    struct logged_error error = {
        .kind = signature->kind,
        .is_vague = signature->use == AFTERMATH,
        .is_usual_at_exit = signature->use == ALSO_AT_EXIT,
        .form = is_fatal ? AS_FATAL_MESSAGE : AS_MESSAGE,
        .was_outlived = !is_fatal && (line->severity == 'I' || says_it_goes_on(line)),
    };
    error_record(reader, writer, error, text, NO_LINK);
    bool was_kept = writer->error.when.position == reader->now.position;
    writer->dump = was_kept && skip_past(text, "Fatal Python error") ? IN_DUMP : NO_DUMP;
}

/* What C++ prints of an uncaught exception, and what glog prints as it aborts. */
static const char *last_words(const struct line *line)
{
    const char *what = skip_spaces(skip_word(line->text, "  what():"));
    return !what && line->severity == 'F' ? line->text : what;
}

bool messages_read(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    if (writer && writer->dump && read_dump(reader, writer, line))
        return true;
    const struct signature *signature = signature_find(line->text, line->size);
    const char *words = last_words(line);
    if (words) {
        bool is_known = signature && signature->kind != KIND(EXCEPTION);
        /* An abort that says nothing new is how an earlier error ends. */
        if (is_known || !follows_an_error(reader)) {
            Kind kind = signature ? signature->kind : KIND(CRASH);
            record_message(reader, line, words, &(struct signature){words, kind, FATAL});
        }
        return true;
    }
    if (writer && writer->message_lines_left && continue_error(reader, writer, line, signature))
        return true;
    if (!signature || signature->use == IN_EXCEPTION || signature->use == VAGUE)
        return false;
    /* Indented text is source code or a list of settings. */
    if (skip_word(line->text, "    ") || (signature->use == AFTERMATH && follows_an_error(reader)))
        return true;
    record_message(reader, line, line->text, signature);
    return true;
}
