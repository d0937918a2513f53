/* The helper's part in --restarts: it follows the chief's word, and clears the way for a restart.
 */
#pragma once

#include "run/attachment.h"
#include "run/runner.h"
#include "watcher.h"

struct restart {
    const struct runner_config *config;
    struct shared *shared;
    struct attachment *attachment;
    struct watcher *watcher;
    uint64_t attached_at, cleared_at;
};

/* Tells the chief whether we would restart. Call it whenever anything has changed. */
void restart_review(struct restart *restart);

enum restart_answer { RESTART_PENDING, RESTART_NOW, RESTART_NEVER };

/* For a command that has ended. While it is pending, ask again every few moments. */
enum restart_answer restart_advance(struct restart *restart);

/* Why a restart that waits at the barrier must give up, or NULL. */
const char *restart_why_called_off(const struct restart *restart);

/* A line on a restart that the advice calls for and that does not come; or nothing. */
void restart_describe_refusal(const struct restart *restart, struct buf *out);
