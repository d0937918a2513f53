/* Many small allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/mem.h"

struct arena {
    struct arena_block *blocks;
};

#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed, and aligned for pointers and doubles. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_array(struct arena *arena, size_t count, size_t size);
/* Not zeroed, so the part of a large one that is never written takes no memory. */
__attribute__((returns_nonnull)) void *arena_reserve(struct arena *arena, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* An empty arena with just the room for what `other` holds. */
struct arena arena_sized_for(const struct arena *other);

void arena_free(struct arena *arena);
