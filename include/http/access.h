/* Who may call what. docs/security.md has the reasons. */
#pragma once

#include "net/token.h"

enum access_level {
    ACCESS_PRIVATE,
    ACCESS_PUBLIC, /* private, unless --public-read opens it */
    ACCESS_OPEN,
};

struct access_policy {
    struct token *token;
    bool trusts_loopback, allows_public_read;
};

/* Each header is NULL if it was not sent. */
struct caller {
    const char *address;
    const char *authorization, *token, *host, *origin;
};

/* Whether the caller may use every route; if not, the refusal. */
bool access_is_trusted(const struct access_policy *policy, const struct caller *caller,
                       struct error *err);
