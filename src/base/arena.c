#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 960, LARGEST_BLOCK_BYTES = 64 * 1024 };

struct arena_block {
    struct arena_block *next;
    size_t used, capacity;
    _Alignas(uint64_t) char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t capacity)
{
    struct arena_block *block = xmalloc(sizeof *block + capacity);
    *block = (struct arena_block){.next = arena->blocks, .capacity = capacity};
    return arena->blocks = block;
}

static size_t next_capacity(const struct arena *arena, size_t at_least)
{
    size_t capacity = arena->blocks ? arena->blocks->capacity * 3 / 2 : FIRST_BLOCK_BYTES;
    if (capacity > LARGEST_BLOCK_BYTES)
        capacity = LARGEST_BLOCK_BYTES;
    return capacity < at_least ? at_least : capacity;
}

struct arena arena_sized_for(const struct arena *other)
{
    size_t used = 0;
    for (const struct arena_block *block = other->blocks; block; block = block->next)
        used += block->used;
    struct arena arena = {0};
    add_block(&arena, used);
    return arena;
}

void *arena_reserve(struct arena *arena, size_t size)
{
    size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < size)
        block = add_block(arena, next_capacity(arena, size));
    void *bytes = block->bytes + block->used;
    block->used += size;
    return bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(arena_reserve(arena, size), 0, size);
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? must(NULL) : arena_alloc(arena, total);
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return arena_strdup(arena, text);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
