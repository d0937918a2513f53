/* The sidecar: every component, put together on one event loop. */
#pragma once

#include <event2/event.h>

#include "cli/sidecar/config.h"

struct sidecar;

/* Refuses the flags that are wrong wherever the sidecar runs. */
bool sidecar_check_config(const struct config *config, struct error *err);

/* ERR_MALFORMED means a bad flag. `config` must outlive the sidecar. */
struct sidecar *sidecar_start(struct event_base *loop, const struct config *config,
                              struct error *err);

/* Takes leave of the roster, which may take a chief up to --linger, and then calls `done`. */
void sidecar_stop(struct sidecar *sidecar, void (*done)(void *), void *context);

struct membership *sidecar_membership(const struct sidecar *sidecar);

/* Where it listens. */
const struct endpoint *sidecar_address(const struct sidecar *sidecar);

/* Adds the diagnosis as text, if the job has failed. */
void sidecar_describe_failure(const struct sidecar *sidecar, struct buf *out);

/* Answers whoever still waits, and writes the last snapshot. False if that could not be written. */
bool sidecar_free(struct sidecar *sidecar);
