#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void free_pointee(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void close_pointee(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void *must(void *allocation)
{
    if (!allocation) {
        fputs("rollcall: out of memory\n", stderr);
        _exit(1);
    }
    return allocation;
}

void *xmalloc(size_t size)
{
    return must(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return must(reallocarray(items, count ? count : 1, size));
}

char *xstrndup(const char *text, size_t length)
{
    return must(strndup(text, length));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;
    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void replace_text(char **slot, const char *text)
{
    char *copy = xstrdup(text);
    free(*slot);
    *slot = copy;
}
