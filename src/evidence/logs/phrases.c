#include "phrases.h"

#include <assert.h>

#include "scan.h"

static size_t bucket_of(const char *group)
{
    uint32_t bytes;
    memcpy(&bytes, group, sizeof bytes);
    return (bytes * UINT32_C(2654435761)) >> (32 - PHRASE_BUCKET_BITS);
}

void phrases_add(struct phrase_index *index, const char *phrase)
{
    assert(index->count < MAX_PHRASES && strlen(phrase) >= SHORTEST_PHRASE);
    for (size_t offset = 0; offset < PHRASE_STRIDE; offset++) {
        size_t entry = index->count * PHRASE_STRIDE + offset + 1;
        uint16_t *first = &index->first_entry[bucket_of(phrase + offset)];
        index->next_entry[entry] = *first;
        *first = (uint16_t)entry;
    }
    index->phrases[index->count++] = phrase;
}

size_t phrases_find(const struct phrase_index *index, size_t first, const char *text, size_t size)
{
    size_t best = index->count;
    for (size_t at = 0; at + PHRASE_STRIDE <= size; at += PHRASE_STRIDE) {
        size_t entry = index->first_entry[bucket_of(text + at)];
        for (; entry; entry = index->next_entry[entry]) {
            size_t number = (entry - 1) / PHRASE_STRIDE;
            size_t offset = (entry - 1) % PHRASE_STRIDE;
            if (number >= first && number < best && offset <= at &&
                skip_word(text + at - offset, index->phrases[number]))
                best = number;
        }
    }
    return best;
}
