/*
 * `run`'s tie to its sidecar. One Report goes there, whole, whenever it changes, and the replies
 * bring the chief's grant and the diagnosis. A sidecar in our own process is simply called. Any
 * other has a connection that stays open while the command lives, so that it learns at once if both
 * are killed, and that is made again if the sidecar restarts.
 */
#pragma once

#include "io/net/remote.h"
#include "roster/membership/membership.h"

struct attachment_state {
    Command command;
    struct kept evidence, progress, setups, outcome;

    /* What the sidecar has said. */
    struct kept welcome;   /* none until some sidecar knows of the command */
    struct kept diagnosis; /* none that is from before the command's start, or before its end */
    struct kept restart;   /* none while that is undecided */
    char *cost;
    char *cannot_wait; /* why there is no barrier to wait for, if that is so */
    char *waiting_for; /* who is missing, or what is wrong with the sidecar */
    char *chief_error;
    bool is_attached, is_released;
    bool lacks_secret; /* the member goes alone, and has said so */
    bool is_outcome_taken;
    bool is_reported; /* the chief has heard the outcome, or there is no more hope of that */
};

struct attachment_parts {
    struct remote *remote;
    struct membership *embedded; /* or NULL */
    Command command;
    int pid;
    const char *env_targets; /* --env, or NULL */
    /* Called from the loop whenever the state may have changed. It must not free the attachment. */
    void (*on_change)(void *context);
    void *context;
};

struct attachment;

struct attachment *attachment_new(const struct attachment_parts *parts);
void attachment_free(struct attachment *attachment);

const struct attachment_state *attachment_state(const struct attachment *attachment);

/* Our line of the roster, or -1. */
long attachment_member(const struct attachment_state *state);

/* The command has started, whether or not it was released. */
void attachment_note_start(struct attachment *attachment);

/* Whether the command would be started again after a failure. */
void attachment_set_may_restart(struct attachment *attachment, bool may_restart);

/* Forgets all but the welcome, and stands for this command from now on. */
void attachment_begin_command(struct attachment *attachment, Command command);

/* Each replaces that part of the report. */
void attachment_set_evidence(struct attachment *attachment, const Evidence *evidence,
                             bool is_urgent);
void attachment_set_progress(struct attachment *attachment, const ProgressReport *progress);
/* A callback, whose context is the attachment. */
void attachment_set_setups(void *context, const Setups *setups);
void attachment_set_outcome(struct attachment *attachment, struct exit_status status,
                            const char *detail);
