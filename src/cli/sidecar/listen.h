/* Where the sidecar listens. */
#pragma once

#include "cli/sidecar/config.h"

/* `text` is NULL for the default. */
bool listen_flag_parse(const char *text, struct endpoint *at, struct error *err);

/* Chooses the address of a sidecar within `run`. Returns false for all but the chief. */
bool listen_as_embedded(struct endpoint *at, const struct config *config,
                        const struct identity *identity, bool has_token);

void listen_announce(const struct endpoint *at, const struct config *config, bool has_token);
