/* Who is speaking. A voice is made only once it says something of note. */
#include <stdlib.h>

#include "internal.h"

static uint64_t key_of(struct process_id id)
{
    if (id.rank != NO_NUMBER)
        return 2 * (uint64_t)id.rank + 1;
    return id.local_rank != NO_NUMBER ? 2 * (uint64_t)id.local_rank + 2 : 0;
}

struct voice *voice_find(const struct log_reader *reader, uint64_t label, struct process_id id)
{
    return table_get(&reader->voice_table, label, key_of(id));
}

static struct voice *find_or_add(struct log_reader *reader, uint64_t label, struct process_id id)
{
    struct voice *voice = voice_find(reader, label, id);
    if (voice || reader->voice_count == MAX_VOICES)
        return voice;
    voice = xmalloc(sizeof *voice);
    *voice = (struct voice){
        .number = reader->voice_count,
        .label = label,
        .origin = voice,
        .id = id,
        .entry.id = NOBODY,
    };
    reader->voices = xreallocarray(reader->voices, reader->voice_count + 1, sizeof voice);
    reader->voices[reader->voice_count++] = voice;
    table_put(&reader->voice_table, label, key_of(id), voice);
    return voice;
}

struct voice *voice_within(struct log_reader *reader, struct voice *origin, struct process_id id)
{
    id.task = origin->id.task;
    struct voice *voice = find_or_add(reader, origin->label, id);
    if (voice)
        voice->origin = origin;
    return voice;
}

struct voice *voice_of(struct log_reader *reader, const struct line *line)
{
    struct process_id unranked = line->writer;
    unranked.rank = unranked.local_rank = NO_NUMBER;
    struct voice *origin = find_or_add(reader, line->label, unranked);
    if (!origin)
        return NULL;
    if (line->host && !origin->host) {
        AUTO_FREE char *host = xstrndup(line->host, line->host_size);
        set_host(&origin->host, host);
    }
    return voice_within(reader, origin, line->writer);
}

void voices_free(struct log_reader *reader)
{
    for (size_t i = 0; i < reader->voice_count; i++) {
        struct voice *voice = reader->voices[i];
        excerpt_free(&voice->traceback.excerpt);
        excerpt_free(&voice->error.excerpt);
        excerpt_free(&voice->survived.excerpt);
        free(voice->error.line);
        free(voice->survived.line);
        free(voice->entry.host);
        free(voice->host);
        free(voice);
    }
    free(reader->voices);
    free(reader->voice_table.slots);
}
