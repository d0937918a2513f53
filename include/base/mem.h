/* Allocation that cannot fail: inputs are bounded, and running out of memory ends the process. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define UNUSED __attribute__((unused))

/* Put before a declaration, these release the variable when its scope ends. */
#define AUTO_FREE __attribute__((cleanup(free_pointee)))
#define AUTO_CLOSE __attribute__((cleanup(close_pointee)))

void free_pointee(void *pointer_to_pointer);
void close_pointee(const int *fd);

/* Returns what another library allocated, or exits if that is NULL. */
__attribute__((returns_nonnull)) void *must(void *allocation);

__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *items, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *xvasprintf(const char *format, va_list args)
    PRINTF_LIKE(1, 0);

/* NULL stays NULL. */
char *xstrdup(const char *text);

/* Frees *slot and puts a copy of `text` (or NULL) there. */
void replace_text(char **slot, const char *text);
