/* The shared secret, from a flag or from a file that a rotating Secret may replace. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct token {
    const char *flag, *path;
    char *value;
    struct stat read_from;
    bool is_derived; /* nobody gave one, so it comes from the user's secret, if there is one */
    bool is_pending; /* that has yet to be read */
};

/* `value` is from `flag`, and `path` from its twin with -file. Both may be NULL, for no token. */
bool token_init(struct token *token, const char *flag, const char *value, const char *path,
                struct error *err);
void token_free(struct token *token);

/* NULL if there is none. If the file has become unusable, the last good token stands. */
const char *token_current(struct token *token);

/* Takes the same time wherever the two differ. */
bool token_matches(const char *expected, const char *offered);
