/*
 * Follows each writer through Python's tracebacks. Other output may land in the middle of one, and
 * its start may be missing, so no line relies on those before it more than it must.
 */
#include "internal.h"
#include "python.h"

#define ACTOR_FAILED " failed to import on the worker"

enum { MAX_OPEN_EXCERPTS = 256, MAX_STRAY_LINES = 50 };

static struct excerpt *take_excerpt(struct log_reader *reader, struct traceback *traceback)
{
    struct excerpt *excerpt = traceback->excerpt;
    reader->open_excerpt_count -= excerpt != NULL;
    traceback->excerpt = NULL;
    return excerpt;
}

static void abandon(struct log_reader *reader, struct traceback *traceback)
{
    struct excerpt *excerpt = take_excerpt(reader, traceback);
    excerpt_free(&excerpt);
    traceback->open_count = 0;
}

static void begin(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    struct traceback *traceback = &writer->traceback;
    if (!is_outer(writer))
        abandon(reader, traceback);
    traceback->is_mixed = traceback->open_count++ > 0;
    traceback->stray_lines = 0;
    traceback->has_launcher_frame = false;
    traceback->start = START_UNSEEN;
    traceback->quoted_rank = 0;
    if (traceback->link == NO_LINK) {
        /* A logger that prints a traceback below the level of an error has handled it. */
        static const char *const levels[] = {"WARN", "DEBUG", NULL};
        bool is_handled = (line->severity && strchr("VIW", line->severity)) ||
                          contains_any(line->margin ? line->margin : line->text, levels);
        traceback->place = is_handled ? IN_BACKGROUND : traceback->next_place;
    }
    traceback->next_place = IN_MAIN;
    if (!traceback->excerpt && reader->open_excerpt_count < MAX_OPEN_EXCERPTS) {
        traceback->excerpt = xcalloc(1, sizeof *traceback->excerpt);
        reader->open_excerpt_count++;
    }
}

/* Whether the exception only says that a child failed. launchers.c reads what it says of that. */
static bool is_wrapper(const struct writer *writer, const char *text)
{
    static const char *const wrappers[] = {"ChildFailedError", "ProcessExitedException",
                                           "ProcessRaisedException", NULL};
    static const char *const programs[] = {"python",   "torchrun", "deepspeed", "accelerate",
                                           "'mpirun'", "'srun'",   NULL};
    AUTO_FREE char *name = xstrndup(text, strcspn(text, ":"));
    if (contains_any(name, wrappers))
        return true;
    return strstr(name, "CalledProcessError") && is_outer(writer) &&
           (writer->traceback.has_launcher_frame || contains_any(text, programs));
}

static void record_exception(struct log_reader *reader, struct writer *writer,
                             const struct line *line, struct logged_error error, enum link link)
{
    static const char *const wrappers[] = {"RayTaskError",        "ActorDiedError",
                                           "RayActorError",       "WorkerGroupError",
                                           "CheckpointException", NULL};
    static const char *const missing[] = {"FileNotFoundError",
                                          "No such file",
                                          "does not exist",
                                          "EOFError",
                                          "does not appear to have",
                                          "no file named",
                                          "Incorrect path_or_model_id",
                                          "Repo id must be",
                                          "PytorchStreamReader failed",
                                          NULL};
    AUTO_FREE char *name = xstrndup(line->text, strcspn(line->text, ":"));
    error.is_guess = python_exception_look(line->text) == ANY_NAME;
    bool is_actors_end = strstr(line->text, ACTOR_FAILED);
    error.is_uncaught |= is_actors_end || (link != NO_LINK && writer->error.is_uncaught);
    error.is_wrapper = error.is_guess || is_actors_end || contains_any(name, wrappers);
    error.lacks_input = contains_any(line->text, missing);
    const struct signature *signature = signature_find(line->text, line->size);
    error.kind = signature ? signature->kind : KIND(EXCEPTION);
    error.is_vague = signature && signature->use == VAGUE;
    error.may_precede_flush &=
        kind_is_own(error.kind) && (reader->has_trained || error.kind != KIND(EXCEPTION));
    if (error.kind == KIND(COLLECTIVE_TIMEOUT))
        watchdog_read(writer, line);
    if (error.kind == KIND(PEER_LOST) && reader->is_whole)
        silent_ranks_read(reader, line);
    if (signature && kind_is_external(error.kind) && signature->use == FATAL) {
        excerpt_free(&error.excerpt);
        error_record_stop(reader, writer, error.kind, line->text);
    } else {
        error_record(reader, writer, error, line->text, link);
    }
}

/* Every rank's CheckpointException repeats the errors of those that failed. NULL drops this one. */
static struct writer *owner_of(struct log_reader *reader, struct writer *writer)
{
    struct process_id id = NOBODY;
    id.rank = writer->traceback.quoted_rank - 1;
    writer->traceback.quoted_rank = 0;
    if (id.rank == NO_NUMBER || id.rank == writer->id.rank || (is_outer(writer) && writer->label))
        return writer;
    struct writer *owner =
        reader->is_whole && !writer->label ? writer_within(reader, writer->outer, id) : NULL;
    return owner && !kind_is_own(owner->error.kind) ? owner
           : is_outer(writer) && !owner             ? writer
                                                    : NULL;
}

/* Returns false for a launcher's wrapper. */
static bool finish(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    struct traceback *traceback = &writer->traceback;
    enum link link = traceback->link;
    traceback->link = NO_LINK;
    bool has_frames = traceback->open_count > 0;
    if (has_frames)
        traceback->open_count--;
    else if (link == NO_LINK)
        traceback->place = traceback->next_place;
    traceback->next_place = IN_MAIN;
    traceback->is_after_frame = false;
    if (!has_frames && writer->error.is_wrapper && writer->message_lines_left)
        link = WRAPPED_BY_IT;

    bool was_logged = has_frames && (traceback->was_logged || line->severity);
    bool is_from_hook = line->writer.rank != NO_NUMBER && has_frames && !was_logged;
    bool is_announced = traceback->is_announced_fatal;
    traceback->is_announced_fatal = false;
    struct logged_error error = {
        .form = has_frames ? AS_TRACEBACK : AS_BARE_EXCEPTION,
        .is_uncaught =
            (is_from_hook || line->is_quoted || is_announced) && traceback->place == IN_MAIN,
        .was_caught = has_frames && !traceback->is_mixed && traceback->start == STARTS_IN_FUNCTION,
        .was_logged = was_logged,
        .may_precede_flush =
            reader->is_whole && has_frames && !was_logged && traceback->start == STARTS_AT_TOP,
        .was_outlived = traceback->place == IN_BACKGROUND,
        .excerpt = take_excerpt(reader, traceback),
    };
    bool is_launchers = is_wrapper(writer, line->text);
    struct writer *owner =
        is_launchers || traceback->place == IN_CLEANUP ? NULL : owner_of(reader, writer);
    /* The frames of tracebacks that were printed at once cannot be told apart. */
    if (traceback->is_mixed || !owner)
        excerpt_free(&error.excerpt);
    if (owner)
        record_exception(reader, owner, line, error, owner == writer ? link : NO_LINK);
    return !is_launchers;
}

/* The lines that come before a traceback, and say what it is. */
static bool read_introduction(struct log_reader *reader, struct writer *writer,
                              const struct line *line)
{
    const char *text = line->text;
    enum link link = NO_LINK;
    bool is_cleanup = false, is_background = false;
    if (skip_word(text, "The actor with name ") && strstr(text, ACTOR_FAILED)) {
        writer_of(reader, line)->traceback.is_announced_fatal = true;
        return true;
    }
    switch (*text) {
    case 'T':
        link = skip_word(text, "The above exception was the direct cause") ? RAISED_FROM : NO_LINK;
        break;
    case 'D':
        link = skip_word(text, "During handling of the above") ? RAISED_WHILE_HANDLING : NO_LINK;
        break;
    case 'E':
        is_cleanup = skip_word(text, "Exception ignored ") || skip_word(text, "Error in atexit.");
        is_background = skip_word(text, "Exception in thread ") != NULL;
        break;
    default:
        is_cleanup = skip_word(text, "--- Logging error ---") != NULL;
    }
    if (link == NO_LINK && !is_cleanup && !is_background)
        return false;
    writer = writer ? writer : writer_of(reader, line);
    writer->message_lines_left = 0;
    writer->traceback.link = link;
    if (link == NO_LINK)
        writer->traceback.next_place = is_cleanup ? IN_CLEANUP : IN_BACKGROUND;
    return true;
}

/* Strips an exception group's margin. Returns true for a rule between its members. */
static bool read_group_margin(struct traceback *traceback, struct line *line)
{
    const char *margin = skip_spaces(line->text);
    if (skip_word(margin, "+-")) {
        if (strpbrk(margin, "0123456789"))
            traceback->link = strstr(margin, " 1 ") ? WRAPPED_BY_IT : FURTHER_MEMBER;
        return true;
    }
    if (*margin != '|') {
        traceback->is_in_group = false;
        return false;
    }
    const char *rest = margin[1] == ' ' ? margin + 2 : margin + 1;
    line->size -= (size_t)(rest - line->text);
    line->text = rest;
    return !*rest;
}

static bool read_header(struct log_reader *reader, const struct line *line)
{
    struct writer *writer = writer_of(reader, line);
    /* A DataLoader repeats its worker's traceback under its own exception. */
    bool is_original = strstr(line->text, "Original Traceback");
    int quoted_rank = number_after(line->text, "(RANK");
    bool is_wrapped = writer->error.is_wrapper && !writer->error.is_guess &&
                      writer->message_lines_left && !writer->error.lines_after &&
                      writer->traceback.link == NO_LINK;
    if (is_original || is_wrapped || quoted_rank != NO_NUMBER)
        writer->traceback.link = WRAPPED_BY_IT;
    bool has_prefix = !is_original && !strchr("T+| \xE2", *line->text);
    writer->traceback.was_logged = line->margin || (has_prefix && !strstr(line->text, "%|"));
    writer->traceback.is_in_group |= strstr(line->text, "Exception Group Traceback") != NULL;
    writer->message_lines_left = 0;
    writer->dump = NO_DUMP;
    begin(reader, writer, line);
    if (has_prefix)
        margin_propose(writer, line);
    writer->traceback.quoted_rank = quoted_rank + 1;
    writer->traceback.is_after_frame = false;
    excerpt_add_before(writer->traceback.excerpt, "Traceback (most recent call last):");
    return true;
}

static void read_body(struct traceback *traceback, const char *text)
{
    AUTO_FREE char *frame = python_frame(text);
    static const char *const tops[] = {" in <module>", " in _run_module_as_main", " in _bootstrap",
                                       NULL};
    if (frame && traceback->start == START_UNSEEN)
        traceback->start = contains_any(frame, tops) ? STARTS_AT_TOP : STARTS_IN_FUNCTION;
    if (frame) {
        excerpt_add_inner_frame(traceback->excerpt, frame);
        traceback->has_launcher_frame |= skip_word(frame, "launch.py:") != NULL;
    }
    excerpt_add_before(traceback->excerpt, text);
    traceback->is_after_frame = true;
}

static bool read_within(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    static const char *const labels[] = {"Warning:", "Note:", "Info:", NULL};
    struct traceback *traceback = &writer->traceback;
    if (skip_word(line->text, "  ") || python_is_boxed(line->text)) {
        read_body(traceback, line->text);
        return true;
    }
    enum exception_look look = python_exception_look(line->text);
    if (look == ERROR_NAME || (look == ANY_NAME && traceback->is_after_frame &&
                               !progress_is_in(line) && !contains_any(line->text, labels)))
        return finish(reader, writer, line);
    if (++traceback->stray_lines > MAX_STRAY_LINES)
        abandon(reader, traceback);
    return false;
}

/* The end of an exit's detail may start among the frames. */
static bool is_headless_frame(const struct log_reader *reader, const struct writer *writer,
                              const struct line *line)
{
    return skip_word(line->text, "  File \"") && strstr(line->text, ", in ") &&
           !reader->last_error.position && !(writer && writer->dump) && reader->now.position <= 4;
}

/* Frames go on below Ray's wrapper, and below a line that was only taken for the exception. */
static void resume(struct log_reader *reader, struct writer *writer, const struct line *line)
{
    struct traceback *traceback = &writer->traceback;
    struct logged_error *error = &writer->error;
    traceback->link = WRAPPED_BY_IT;
    begin(reader, writer, line);
    traceback->start = error->was_caught ? STARTS_IN_FUNCTION : STARTS_AT_TOP;
    traceback->is_announced_fatal = error->is_uncaught;
    if (traceback->excerpt && error->excerpt) {
        excerpt_free(&traceback->excerpt);
        traceback->excerpt = error->excerpt;
        error->excerpt = NULL;
    }
}

bool tracebacks_read(struct log_reader *reader, struct writer *writer, const struct line *whole)
{
    struct line line = *whole;
    if (writer && writer->traceback.is_in_group && read_group_margin(&writer->traceback, &line))
        return true;
    if (python_is_header(&line))
        return read_header(reader, &line);
    if (read_introduction(reader, writer, &line))
        return true;
    if (!(writer && writer->traceback.open_count) && is_headless_frame(reader, writer, &line)) {
        writer = writer_of(reader, &line);
        begin(reader, writer, &line);
        writer->traceback.start = STARTS_AT_TOP;
    }
    if (writer && !writer->traceback.open_count && writer->error.is_wrapper &&
        writer->message_lines_left && skip_word(line.text, "  File \""))
        resume(reader, writer, &line);
    if (writer && writer->traceback.open_count)
        return read_within(reader, writer, &line);
    if (python_exception_look(line.text) != ERROR_NAME)
        return false;
    return finish(reader, writer_of(reader, &line), &line);
}
