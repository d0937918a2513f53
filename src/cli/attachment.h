/*
 * `run`'s tie to its sidecar: a connection that stays open while the command runs, so that the
 * sidecar learns at once if both are killed. It is made again if the sidecar restarts.
 */
#pragma once

#include <jansson.h>

#include "net/remote.h"

struct attachment {
    struct remote *remote;
    struct client *client;
    struct timer retry;
    char *body;
    json_t *reply; /* the sidecar's first answer; NULL until then */
    char *problem; /* why there is none yet */
    bool was_refused, is_attaching, is_attached, is_settled;
};

/* Starts trying. The outcome shows in the fields above as the remote's loop runs. */
void attachment_start(struct attachment *attachment, struct remote *remote);

/* Waits out any try under way, and makes no more: the sidecar would take one for new work. */
void attachment_settle(struct attachment *attachment, uint64_t deadline);

/* After settling: attaches once more if the tie has broken. Returns whether it holds. */
bool attachment_renew(struct attachment *attachment, uint64_t deadline);

/* Fine on a zeroed one too. */
void attachment_free(struct attachment *attachment);
