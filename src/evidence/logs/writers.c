/* Who is speaking. A writer is made only once it says something of note. */
#include <stdlib.h>

#include "internal.h"

static uint64_t key_of(struct process_id id)
{
    if (id.rank != NO_NUMBER)
        return 2 * (uint64_t)id.rank + 1;
    return id.local_rank != NO_NUMBER ? 2 * (uint64_t)id.local_rank + 2 : 0;
}

struct writer *writer_find(const struct log_reader *reader, uint64_t label, struct process_id id)
{
    return table_get(&reader->writer_table, label, key_of(id));
}

static struct writer *find_or_add(struct log_reader *reader, uint64_t label, struct process_id id)
{
    struct writer *writer = writer_find(reader, label, id);
    if (writer)
        return writer;
    if (reader->writer_count >= MAX_WRITERS && (label || key_of(id))) {
        reader->is_full = true;
        return find_or_add(reader, 0, NOBODY);
    }
    writer = xmalloc(sizeof *writer);
    *writer = (struct writer){
        .number = reader->writer_count,
        .label = label,
        .outer = writer,
        .id = id,
        .entry.id = NOBODY,
    };
    reader->writers = xreallocarray(reader->writers, reader->writer_count + 1, sizeof writer);
    reader->writers[reader->writer_count++] = writer;
    table_put(&reader->writer_table, label, key_of(id), writer);
    return writer;
}

struct writer *writer_within(struct log_reader *reader, struct writer *outer, struct process_id id)
{
    id.task = outer->id.task;
    struct writer *writer = find_or_add(reader, outer->label, id);
    if (key_of(writer->id))
        writer->outer = outer;
    return writer;
}

struct writer *writer_of(struct log_reader *reader, const struct line *line)
{
    struct process_id unranked = line->writer;
    unranked.rank = unranked.local_rank = NO_NUMBER;
    struct writer *outer = find_or_add(reader, line->label, unranked);
    if (line->host && !outer->host && outer->label) {
        AUTO_FREE char *host = xstrndup(line->host, line->host_size);
        set_host(&outer->host, host);
    }
    return writer_within(reader, outer, line->writer);
}

void writers_free(struct log_reader *reader)
{
    for (size_t i = 0; i < reader->writer_count; i++) {
        struct writer *writer = reader->writers[i];
        excerpt_free(&writer->traceback.excerpt);
        excerpt_free(&writer->error.excerpt);
        free(writer->error.line);
        free(writer->entry.host);
        free(writer->host);
        free(writer->margin);
        free(writer);
    }
    free(reader->writers);
    free(reader->writer_table.slots);
}
