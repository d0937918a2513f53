/* What launchers say over several lines: torchrun's table, MPI's banners and quoted tracebacks. */
#include <signal.h>

#include "internal.h"

/* The value of a line such as "  rank      : 3", or NULL. */
static const char *field(const struct line *line, const char *name)
{
    const char *after_name = skip_word(skip_word(line->text, "  "), name);
    return skip_spaces(skip_word(skip_spaces(after_name), ":"));
}

static struct ending *close_entry(struct log_reader *reader, struct writer *outer)
{
    struct summary_entry *entry = &outer->entry;
    entry->ending = ending_of(reader, outer, entry->id);
    if (entry->ending)
        set_host(&entry->ending->host, entry->host);
    entry->id = NOBODY;
    return entry->ending;
}

static void read_exit_field(struct log_reader *reader, struct writer *outer,
                            const struct line *line, int status)
{
    outer->entry.id.pid = number_after(line->text, "(pid:");
    struct ending *ending = close_entry(reader, outer);
    if (!ending)
        return;
    /* Only the failure that torchrun noticed first has a status by now. */
    if (status == -SIGTERM && ending->signal == NO_NUMBER)
        ending->ended = BY_LAUNCHER;
    ending_set_status(reader, ending, status);
}

static bool read_torchrun_field(struct log_reader *reader, struct writer *outer, struct line *line)
{
    struct summary_entry *entry = &outer->entry;
    const char *value;
    int status;
    if ((value = field(line, "host"))) {
        set_host(&entry->host, value);
    } else if ((value = field(line, "rank")) && strstr(value, "(local_rank:")) {
        entry->id = NOBODY;
        skip_number(value, &entry->id.rank);
        entry->id.local_rank = number_after(value, "(local_rank:");
    } else if (entry->id.rank != NO_NUMBER && read_status(field(line, "exitcode"), &status)) {
        read_exit_field(reader, outer, line, status);
    } else if (entry->ending && (value = field(line, "traceback"))) {
        if (skip_word(value, "Signal "))
            ending_set_line(entry->ending, value);
        if (skip_word(value, "Traceback")) {
            start_quote(reader, outer, entry->ending->id, 2);
            line->size -= (size_t)(value - line->text);
            line->text = value;
            return false;
        }
        reader->revision++;
    } else {
        return false;
    }
    return true;
}

static bool read_mpi_status(struct log_reader *reader, struct writer *outer,
                            const struct line *line)
{
    const char *text = line->text + strspn(line->text, "= ");
    int status = 0;
    if (read_status(skip_word(text, "KILLED BY SIGNAL:"), &status)) {
        status = -status;
    } else if (read_status(skip_word(text, "EXIT CODE:"), &status)) {
        /* MPICH prints a signal's number as if it were an exit code. */
        if (status == SIGKILL || status == SIGSEGV || status == SIGABRT || status == SIGTERM)
            status = -status;
    } else if (read_status(skip_word(text, "with errorcode"), &status) ||
               read_status(skip_word(text, "Errorcode:"), &status)) {
        status = exit_code_of_abort(status);
    } else if (!read_status(skip_word(text, "Exit code:"), &status)) {
        read_status(skip_word(text, "EXIT STATUS:"), &status);
    }
    struct ending *ending = status ? close_entry(reader, outer) : NULL;
    if (!ending)
        return false;
    ending->is_of_task = true;
    /* Hydra lists the ranks that it killed itself just like the one that failed. */
    if (status == -SIGKILL)
        ending->ended = PERHAPS_BY_LAUNCHER;
    ending_set_status(reader, ending, status);
    ending_set_line(ending, text);
    return true;
}

/* Gives the line to the child whose traceback it is. */
static bool read_quote(struct writer *outer, struct line *line)
{
    if (!outer->quoted)
        return true;
    line->writer = outer->quoted->id;
    line->is_quoted = true;
    for (size_t i = 0; i < outer->quote_indent && *line->text == ' '; i++) {
        line->text++;
        line->size--;
    }
    return false;
}

bool summary_read(struct log_reader *reader, struct writer *outer, struct line *line)
{
    if (outer->is_quoting)
        outer->is_quoting = outer->quote_indent ? *line->text == ' ' : !progress_is_in(line);
    if (!outer->is_quoting) {
        if (*line->text == ' ' && read_torchrun_field(reader, outer, line))
            return true;
        bool is_in_banner = outer->entry.id.task != NO_NUMBER || outer->entry.id.pid != NO_NUMBER;
        if (is_in_banner && read_mpi_status(reader, outer, line))
            return true;
    }
    return outer->is_quoting && read_quote(outer, line);
}
