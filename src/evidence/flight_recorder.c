#include "evidence/flight_recorder.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "diagnosis/verdict.h"

enum { MOST_GROUPS = 256 };

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* NULL past the limit. */
static GroupCount *group_named(Sample *sample, const char *name, struct arena *arena)
{
    for (size_t i = 0; i < sample->n_groups; i++)
        if (text_equal(sample->groups[i]->name, name))
            return sample->groups[i];
    if (sample->n_groups == MOST_GROUPS)
        return NULL;
    GroupCount *group = sample->groups[sample->n_groups++] =
        message_new(OUR_TYPE(group_count), arena);
    group->name = arena_strdup(arena, name);
    return group;
}

/* gloo retires an entry with no word of its state, and NCCL retires one that has timed out. */
static bool is_open(const json_t *entry, bool is_nccl)
{
    return is_nccl ? !text_equal(text_of(json_object_get(entry, "state")), "completed")
                   : !json_is_true(json_object_get(entry, "retired"));
}

static void take_entry(Process *process, const json_t *entry, struct arena *arena)
{
    Sample *sample = process->sample;
    const char *name = text_of(json_object_get(entry, "profiling_name")),
               *colon = strchr(name, ':');
    bool is_nccl = text_after(name, "nccl:");
    process->uses_gpu |= is_nccl;
    if (json_is_true(json_object_get(entry, "is_p2p"))) {
        sample->uses_p2p = true;
        sample->is_waiting = is_open(entry, is_nccl);
        return;
    }
    GroupCount *group = group_named(
        sample, text_of(json_array_get(json_object_get(entry, "process_group"), 0)), arena);
    /* Those that were issued behind an open one have not begun. */
    if (!group || (group->is_waiting && is_open(entry, is_nccl)))
        return;
    group->count = (uint64_t)json_integer_value(json_object_get(entry, "collective_seq_id"));
    group->operation = arena_strdup(arena, colon ? colon + 1 : name);
    group->is_waiting = is_open(entry, is_nccl);
}

static size_t world_size_of(json_t *json)
{
    size_t largest = 0;
    const char *name;
    json_t *config;
    json_object_foreach (json_object_get(json, "pg_config"), name, config) {
        const char *ranks = text_of(json_object_get(config, "ranks"));
        size_t size = strpbrk(ranks, "0123456789") != NULL;
        for (; *ranks; ranks++)
            size += *ranks == ',';
        largest = size > largest ? size : largest;
    }
    return largest;
}

static bool rank_at_end(const char *path, uint64_t *rank)
{
    const char *name = basename(path);
    size_t end = strlen(name);
    while (end && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;
    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    AUTO_FREE char *digits = xstrndup(name + start, end - start);
    return text_to_uint(digits, INT32_MAX, rank);
}

bool flight_dump_read(struct flight_dump *dump, json_t *json, const char *path, struct arena *arena,
                      struct error *err)
{
    uint64_t rank;
    if (!rank_at_end(path, &rank))
        return fail(err, ERR_ENVIRONMENT,
                    "a flight recorder's dump needs its rank at the end of its name");
    Process *process = message_new(OUR_TYPE(process), arena);
    SET(process, rank, (uint32_t)rank);
    process->is_observed = process->has_joined = true;
    process->still_since_ns = 1;
    process->sample = message_new(OUR_TYPE(sample), arena);
    process->sample->groups = arena_array(arena, MOST_GROUPS, sizeof(GroupCount *));
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(json, "entries"), index, entry)
        take_entry(process, entry, arena);

    *dump = (struct flight_dump){message_new(OUR_TYPE(evidence), arena), world_size_of(json)};
    dump->evidence->status = EVIDENCE_STATUS(ALIVE);
    SET(dump->evidence, rank, (uint32_t)rank);
    dump->evidence->processes = arena_array(arena, 1, sizeof process);
    dump->evidence->processes[dump->evidence->n_processes++] = process;
    return true;
}

Diagnosis *flight_dumps_diagnose(const struct flight_dump *dumps, size_t count, struct arena *arena)
{
    Evidence **members = arena_array(arena, count, sizeof *members);
    size_t world_size = 0, first_missing = 0;
    for (size_t i = 0; i < count; i++) {
        members[i] = dumps[i].evidence;
        world_size = dumps[i].world_size > world_size ? dumps[i].world_size : world_size;
    }
    bool *has_dump = arena_array(arena, count + 1, sizeof *has_dump);
    for (size_t i = 0; i < count; i++)
        has_dump[members[i]->rank < count ? members[i]->rank : count] |= members[i]->rank <= count;
    while (first_missing < count && has_dump[first_missing])
        first_missing++;

    Diagnosis *diagnosis =
        diagnose(&(struct inquiry){.members = members, .member_count = count, .now = 1}, arena);
    diagnosis->is_final = true;
    diagnosis->n_notes = 0;
    if (diagnosis->state != DIAGNOSIS_STATE(STALLED))
        diagnosis->summary = "No rank waits for another in these dumps.";
    /* Dumps are not made at one moment, as samples of a job that stands still are. */
    if (diagnosis->cause && diagnosis->confidence == CONFIDENCE(PROVEN)) {
        diagnosis->confidence = CONFIDENCE(LIKELY);
        diagnosis->summary =
            arena_printf(arena, "%s That is probably the cause.", diagnosis->summary);
    }
    if (world_size > count)
        diagnosis->summary = arena_printf(
            arena, "%s Rank %zu%s left no dump, so the cause may be there.", diagnosis->summary,
            first_missing, world_size > count + 1 ? " and others" : "");
    return diagnosis;
}
