/* Ranks that say nothing of their trouble, and of which a whole log still tells. */
#include "internal.h"

void silent_ranks_note_speaker(struct silent_ranks *silent, int rank)
{
    if (rank == NO_NUMBER)
        return;
    if (!silent->end || rank < silent->first)
        silent->first = rank;
    if (rank >= silent->end)
        silent->end = rank + 1;
}

/* JAX's coordinator names a task in its sentence, or lists several on the lines below it. */
void silent_ranks_read(struct log_reader *reader, const struct line *line)
{
    struct silent_ranks *silent = &reader->silent;
    const char *name = skip_word(line->text, "/job:");
    bool is_listed = silent->is_listing && name && !strchr(name, ' ');
    silent->is_listing = is_listed || ends_with(line->text, line->size, "sending heartbeats):");
    if (!is_listed)
        name =
            strstr(line->text, " heartbeat timeout. ") ? skip_past(line->text, "Task /job:") : NULL;
    int task = name ? number_after(name, "/task:") : NO_NUMBER;
    for (size_t i = 0; i < silent->missed_count; i++)
        task = silent->missed[i] == task ? NO_NUMBER : task;
    if (task != NO_NUMBER && silent->missed_count < MOST_SILENT_RANKS)
        silent->missed[silent->missed_count++] = task;
}

static Finding *inferred(Kind kind, int rank, const struct log_reader *reader, struct arena *arena)
{
    Finding *finding = message_new(OUR_TYPE(finding), arena);
    finding->kind = kind;
    finding->is_inferred = true;
    finding->position = reader->now.position;
    SET(finding, rank, (uint32_t)rank);
    return finding;
}

static size_t count_ended_processes(const struct log_reader *reader)
{
    size_t count = 0;
    for (size_t i = 0; i < reader->ending_count; i++)
        count += reader->endings[i]->id.pid != NO_NUMBER &&
                 reader->endings[i]->when.position >= reader->restart_position;
    return count;
}

static size_t add_those_without_timeout(const struct log_reader *reader, Finding **findings,
                                        size_t count, struct arena *arena)
{
    /* A node's first rank is never 1, so rank 0 has merely printed nothing. */
    int first = reader->silent.first == 1 ? 0 : reader->silent.first, end = reader->silent.end;
    /* Launchers may show that there are more ranks, which are just as silent. */
    if (end - first > (int)count + MOST_SILENT_RANKS ||
        count_ended_processes(reader) > (size_t)(end - first))
        return count;
    bool *has_finding = arena_array(arena, (size_t)(end - first), sizeof *has_finding);
    size_t silent = (size_t)(end - first), timeouts = 0;
    for (size_t i = 0; i < count; i++) {
        const Finding *finding = findings[i];
        int rank = (int)finding->rank;
        if (finding->was_survived || !HAS(finding, rank) || rank < first || rank >= end)
            continue;
        timeouts += finding->collective != NULL;
        silent -= !has_finding[rank - first];
        has_finding[rank - first] = true;
    }
    for (int rank = first; timeouts && silent <= MOST_SILENT_RANKS && rank < end; rank++)
        if (!has_finding[rank - first])
            findings[count++] = inferred(KIND(HANG), rank, reader, arena);
    return count;
}

size_t silent_ranks_add(const struct log_reader *reader, Finding **findings, size_t count,
                        struct arena *arena)
{
    count = add_those_without_timeout(reader, findings, count, arena);
    for (size_t i = 0; i < reader->silent.missed_count; i++)
        findings[count++] = inferred(KIND(VANISHED), reader->silent.missed[i], reader, arena);
    return count;
}
