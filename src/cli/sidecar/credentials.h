/* The flags that say who may call, checked and made into the server's policy. */
#pragma once

#include "cli/sidecar/config.h"

struct credentials {
    struct token token, read_token, push_token;
    struct access_policy policy;
    struct arena arena;
};

/* It must not move afterwards. Call credentials_free() either way. */
bool credentials_init(struct credentials *credentials, const struct config *config,
                      struct error *err);
void credentials_free(struct credentials *credentials);

bool credentials_read_origins(const struct config *config, struct text_list *origins,
                              struct arena *arena, struct error *err);
