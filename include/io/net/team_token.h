/* A namespace's token for a collector: NAMESPACE.PROOF, so the collector keeps no list of them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

bool team_token_write(struct buf *out, const char *main_token, const char *namespace,
                      struct error *err);

/* The namespace that `offered` is the token of, or NULL. */
const char *team_token_namespace(const char *offered, const char *main_token, struct arena *arena);
