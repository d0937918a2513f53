/*
 * The latest output of one stream, in memory that two processes share. The writer never waits for
 * the reader: one that falls behind, or is frozen, only misses output.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/limits.h"

enum { OUTPUT_RING_BYTES = 1 * MIB };

/* A zeroed ring is empty. */
struct output_ring {
    _Atomic uint64_t reserved, written; /* bytes in all, before and after they are copied in */
    atomic_bool is_reader_asleep, has_ended;
    char bytes[OUTPUT_RING_BYTES];
};

/* Returns whether the reader has asked to be woken, which it then has to ask again. */
bool output_ring_write(struct output_ring *ring, const char *bytes, size_t size);

/*
 * Adds up to `most` bytes from *position to `out`, and moves *position past them. Returns false if
 * some before them were overwritten unread.
 */
bool output_ring_read(const struct output_ring *ring, uint64_t *position, size_t most,
                      struct buf *out);
