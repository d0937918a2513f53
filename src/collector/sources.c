/*
 * A job may have several chiefs in turn, and each that has no memory of the last counts its
 * attempts from 1. On the collector, a chief's attempts are numbered on from those before it.
 */
#include <inttypes.h>

#include "base/text.h"
#include "merging.h"

enum { MOST_SOURCES = 8 };

Source *sources_find(const Collected *collected, uint64_t id)
{
    for (size_t i = 0; i < collected->n_sources; i++)
        if (collected->sources[i]->id == id)
            return collected->sources[i];
    return NULL;
}

/* 0 for an id that no chief made, such as Ray's. */
static uint64_t number_of(const char *attempt_id)
{
    const char *digits = text_after(attempt_id, "attempt-");
    uint64_t number;
    return digits && text_to_uint(digits, UINT32_MAX, &number) ? number : 0;
}

/* A failure at the barrier has a diagnosis and no attempt. */
static uint64_t highest_number(const struct run *run)
{
    static const enum part_kind kinds[] = {PART_ATTEMPT, PART_DIAGNOSIS};
    uint64_t highest = 0;
    for (size_t i = 0; run && i < COUNT_OF(kinds); i++) {
        const struct part_list *parts = &run->parts[kinds[i]];
        for (size_t j = 0; j < parts->count; j++)
            if (number_of(parts->items[j]->key) > highest)
                highest = number_of(parts->items[j]->key);
    }
    return highest;
}

uint64_t sources_time_of_beginning(const struct merging *merging)
{
    uint64_t sent_ns = merging->snapshot->taken_at_ns, began_ns = merging->push->source_began_ns;
    uint64_t age = sent_ns > began_ns ? sent_ns - began_ns : 0;
    return age < merging->now ? merging->now - age : 0;
}

void sources_add(struct merging *merging)
{
    const Push *push = merging->push;
    Source *source = merging->source = message_new(OUR_TYPE(collected__source), merging->arena);
    source->id = push->source;
    source->began_ns = sources_time_of_beginning(merging);
    source->run_start_ns = merging->snapshot->runs[0]->start_time_ns;
    source->earlier_attempts = highest_number(merged_run(merging));

    Collected *collected = merging->origin->collected;
    size_t kept = collected->n_sources < MOST_SOURCES ? collected->n_sources : MOST_SOURCES - 1;
    Source **sources = arena_array(merging->arena, kept + 1, sizeof *sources);
    for (size_t i = 0; i < kept; i++)
        sources[i] = collected->sources[collected->n_sources - kept + i];
    sources[kept] = source;
    collected->sources = sources;
    collected->n_sources = kept + 1;
}

/* A new chief learns of earlier attempts from its members, so this waits for its first attempt. */
static uint64_t settle_offset(const struct merging *merging)
{
    const Collected *collected = merging->origin->collected;
    const Source *own = merging->source;
    for (size_t i = collected->n_sources - 1; i-- > 0;) {
        const Source *earlier = collected->sources[i];
        if (HAS(earlier, attempt_offset) &&
            (merging->push->continues_attempts || earlier->run_start_ns == own->run_start_ns))
            return earlier->attempt_offset;
    }
    return merging->push->continues_attempts ? 0 : own->earlier_attempts;
}

char *sources_attempt_id(struct merging *merging, const char *id)
{
    Source *source = merging->source;
    if (!source || !number_of(id))
        return (char *)id;
    if (!HAS(source, attempt_offset))
        SET(source, attempt_offset, settle_offset(merging));
    return arena_printf(merging->arena, "attempt-%" PRIu64, number_of(id) + source->attempt_offset);
}

bool sources_is_earlier_attempt(const struct merging *merging, const char *id)
{
    return number_of(id) && number_of(id) <= merging->source->earlier_attempts;
}
