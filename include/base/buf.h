/* A growing run of bytes. A zeroed buf is empty. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/mem.h"

struct buf {
    char *data;
    size_t size, capacity;
};

#define AUTO_BUF __attribute__((cleanup(buf_free)))

void buf_grow(struct buf *buf, size_t more);

/* Adds `size` bytes for the caller to fill. There is always room for a NUL after them. */
static inline char *buf_extend(struct buf *buf, size_t size)
{
    if (!buf->data || buf->capacity - buf->size <= size)
        buf_grow(buf, size);
    buf->size += size;
    return buf->data + buf->size - size;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t size)
{
    if (size)
        memcpy(buf_extend(buf, size), bytes, size);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_putc(struct buf *buf, char c)
{
    *buf_extend(buf, 1) = c;
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_add_uint(struct buf *buf, uint64_t number);

/* The fewest digits that read back as the same double, spelled as Python's repr spells them. */
void buf_add_double(struct buf *buf, double number);

/* The contents as a string, valid until the next change. */
char *buf_text(struct buf *buf);

/* The contents as a string for the caller to free. Leaves the buf empty. */
char *buf_take(struct buf *buf);

void buf_free(struct buf *buf);
