/*
 * Finds any of a table's phrases in a line, at a cost that does not grow with the table.
 *
 * It looks at every fourth group of four bytes in the line. Wherever a phrase lies, one of its own
 * first four groups is then looked at, so those are what the index holds.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHORTEST_PHRASE = 7, MAX_PHRASES = 384, PHRASE_STRIDE = 4, PHRASE_BUCKET_BITS = 13 };

/* A zeroed index is empty. Entries are numbered from 1, so that 0 ends a bucket. */
struct phrase_index {
    size_t count;
    const char *phrases[MAX_PHRASES];
    uint16_t first_entry[1 << PHRASE_BUCKET_BITS];
    uint16_t next_entry[MAX_PHRASES * PHRASE_STRIDE + 1];
};

void phrases_add(struct phrase_index *index, const char *phrase);

/* The number of the earliest phrase from `first` on that the text holds, or else the count. */
size_t phrases_find(const struct phrase_index *index, size_t first, const char *text, size_t size);
