/* A launcher speaks of one process in several places, and its pid or task ties them together. */
#include <stdlib.h>

#include "internal.h"

static uint64_t key_of(struct process_id id)
{
    if (id.pid != NO_NUMBER)
        return 3 * (uint64_t)id.pid + 1;
    if (id.task != NO_NUMBER)
        return 3 * (uint64_t)id.task + 2;
    return id.local_rank != NO_NUMBER ? 3 * (uint64_t)id.local_rank + 3 : 0;
}

static bool differ(int a, int b)
{
    return a != NO_NUMBER && b != NO_NUMBER && a != b;
}

/* Containers repeat one another's pids, and a restarted job repeats its task numbers. */
static bool is_same_process(const struct log_reader *reader, const struct ending *ending,
                            struct process_id id)
{
    return ending->when.position >= reader->restart_position && !differ(ending->id.rank, id.rank) &&
           !differ(ending->id.local_rank, id.local_rank);
}

struct ending *ending_of(struct log_reader *reader, struct writer *outer, struct process_id id)
{
    struct ending *ending = table_get(&reader->ending_table, outer->label, key_of(id));
    if (!ending || !is_same_process(reader, ending, id)) {
        if (reader->ending_count == MAX_ENDINGS)
            return NULL;
        ending = xmalloc(sizeof *ending);
        *ending = (struct ending){
            .outer = outer,
            .id = id,
            .exit_code = NO_NUMBER,
            .signal = NO_NUMBER,
            .when = reader->now,
        };
        reader->endings = xreallocarray(reader->endings, reader->ending_count + 1, sizeof ending);
        reader->endings[reader->ending_count++] = ending;
        table_put(&reader->ending_table, outer->label, key_of(id), ending);
    }
    if (id.rank != NO_NUMBER)
        ending->id.rank = id.rank;
    if (id.local_rank != NO_NUMBER)
        ending->id.local_rank = id.local_rank;
    reader->revision++;
    return ending;
}

void ending_set_status(struct log_reader *reader, struct ending *ending, int status)
{
    if (signal_in_exit_code(status))
        status = -signal_in_exit_code(status);
    ending->exit_code = status >= 0 ? status : NO_NUMBER;
    ending->signal = status < 0 ? -status : NO_NUMBER;
    if (ending->ended == BY_ITSELF)
        reader->last_failed_exit = reader->now;
}

void ending_set_line(struct ending *ending, const char *text)
{
    free(ending->line);
    ending->line = clipped_copy(skip_spaces(text), SHORT_LINE_BYTES);
    /* The status comes last, after a command that may be long. */
    size_t size = strlen(text);
    if (size > SHORT_LINE_BYTES) {
        const char *word = strchr(text + size - SHORT_LINE_BYTES / 2, ' ');
        AUTO_FREE char *start = clipped_copy(ending->line, SHORT_LINE_BYTES / 2);
        AUTO_FREE char *end = clipped_copy(word ? word : "", SHORT_LINE_BYTES / 2);
        free(ending->line);
        ending->line = xasprintf("%s ...%s", start, end);
    }
}

void endings_free(struct log_reader *reader)
{
    for (size_t i = 0; i < reader->ending_count; i++) {
        free(reader->endings[i]->host);
        free(reader->endings[i]->line);
        free(reader->endings[i]);
    }
    free(reader->endings);
    free(reader->ending_table.slots);
}
