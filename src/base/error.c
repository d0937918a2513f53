#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->detail, sizeof err->detail, format, args);
    va_end(args);
    err->kind = kind;
    err->code = NULL;
}

void error_prefix(struct error *err, const char *format, ...)
{
    char prefix[sizeof err->detail / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);

    size_t length = strlen(prefix);
    size_t kept = strnlen(err->detail, sizeof err->detail - length - 1);
    memmove(err->detail + length, err->detail, kept);
    memcpy(err->detail, prefix, length);
    err->detail[length + kept] = '\0';
}

int error_exit_status(const struct error *err)
{
    return err->kind == ERR_MALFORMED ? EXIT_USAGE : EXIT_FAILURE;
}
