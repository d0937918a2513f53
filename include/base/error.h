/* A fallible function takes an error last, and fills it before returning false or NULL. */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

/* The values are the HTTP statuses that report them. */
enum error_kind {
    ERR_MALFORMED = 400,
    ERR_UNAUTHORIZED = 401,
    ERR_FORBIDDEN = 403,
    ERR_NOT_FOUND = 404,
    ERR_METHOD = 405,
    ERR_CONFLICT = 409,
    ERR_TOO_LARGE = 413,
    ERR_ENVIRONMENT = 422,
    ERR_TOO_FAST = 429,
    ERR_UNAVAILABLE = 503,
    ERR_TIMEOUT = 504,
    ERR_NO_ROOM = 507,
};

/* A program of ours that must tell one refusal from another goes by these, and not by the words. */
#define CODE_OTHER_PROTOCOL "other-protocol"
#define CODE_NO_PROOF "no-proof"
#define CODE_STALE_PROOF "stale-proof"
#define CODE_NO_TOKEN_FILE "no-token-file"
#define CODE_RANK_HELD "rank-held"
#define CODE_RANK_OUT_OF_RANGE "rank-out-of-range"

struct error {
    enum error_kind kind;
    const char *code; /* NULL for most */
    char detail[1024];
};

void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts context, such as "line 3: ", before the detail. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

enum { EXIT_USAGE = 2 };

/* What a command exits with after this error. */
int error_exit_status(const struct error *err);

static inline bool error_false(void)
{
    return false;
}

/* `return fail(err, ...)`. Macros, so that static analysis sees that the result is false. */
#define fail(...) (error_set(__VA_ARGS__), error_false())
#define fail_within(...) (error_prefix(__VA_ARGS__), error_false())
