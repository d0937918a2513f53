/* Takes secrets out of evidence before it leaves the member. The job's own log is not touched. */
#pragma once

#include "base/text.h"
#include "diagnosis/messages.h"

/* Values that are known to be secret. A zeroed one has none, and still masks by shape. */
struct secrets {
    struct text_list values;
    struct arena arena;
};

bool name_looks_secret(const char *name);

void secrets_add(struct secrets *secrets, const char *value);

/* Remembers the value of NAME=value, if the name looks secret. */
void secrets_learn(struct secrets *secrets, const char *variable);

/*
 * Masks the known values; the value after a name that looks secret; a URL's password; and keys with
 * well-known prefixes. NULL stays NULL.
 */
char *secrets_mask(const struct secrets *secrets, const char *text, struct arena *arena);

/* Every text in it that a program may have written. */
void secrets_mask_evidence(const struct secrets *secrets, Evidence *evidence, struct arena *arena);
