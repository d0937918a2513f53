/* Who may call what. docs/security.md has the reasons. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "io/net/token.h"

enum access_level {
    ACCESS_PRIVATE,
    ACCESS_PUBLIC, /* private, unless --public-read opens it */
    ACCESS_OPEN,
    ACCESS_PUSH, /* private, but for the push token */
};

enum privilege { MAY_READ = 1, MAY_PUSH = 2, MAY_WRITE = 4, MAY_DO_ALL = 7 };

struct access_policy {
    struct token *token, *read_token, *push_token;
    bool trusts_loopback, allows_public_read;
    bool is_embedded;         /* its command has no other way in, unless a token is given */
    struct text_list origins; /* other sites whose pages may call */
};

/* Each header is NULL if it was not sent. */
struct caller {
    const char *address;
    int fd;
    bool *is_neighbours; /* remembers for the connection that it is our own user's */
    const char *authorization, *token, *host, *origin;
};

/* All that the caller may do. If that has none of `needed`, the refusal is set too. */
unsigned access_privileges(const struct access_policy *policy, const struct caller *caller,
                           unsigned needed, struct error *err);

/* The namespace whose token the caller has sent, or NULL. */
const char *access_team(const struct access_policy *policy, const struct caller *caller,
                        struct arena *arena);
