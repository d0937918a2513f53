/*
 * `run`'s tie to its sidecar: a connection that stays open while the command lives, so that the
 * sidecar learns at once if both are killed. It carries the command's state one way and the chief's
 * grant the other, and it is made again if the sidecar restarts.
 */
#pragma once

#include "diagnosis/messages.h"
#include "io/net/remote.h"
#include "roster/protocol.h"

struct attachment_state {
    Command command;
    json_t *variables; /* for the command; NULL until a sidecar has given some */
    json_t *warnings;  /* a list of contradictions in the environment, or NULL */
    long member;       /* our line of the roster, or -1 */
    char *placement;   /* our place in the roster in words, or NULL */
    char *cannot_wait; /* why there is no barrier to wait for, if that is so */
    char *waiting_for; /* who is missing, or what is wrong with the sidecar */
    bool was_attached; /* some sidecar knows of the command */
    bool is_released;
    bool is_reported;   /* or there is no hope of that */
    json_t *exit_reply; /* the sidecar's answer to the report, or NULL */
};

struct attachment;

/*
 * Starts attaching, as the process `pid`. `env_targets` is --env, or NULL. `on_change` is called
 * from the loop whenever the state may have changed, and must not free the attachment.
 */
struct attachment *attachment_new(struct remote *remote, Command command, int pid,
                                  const char *env_targets, void (*on_change)(void *),
                                  void *context);
void attachment_free(struct attachment *attachment);

const struct attachment_state *attachment_state(const struct attachment *attachment);

/* The command has started, whether or not it was released. */
void attachment_note_start(struct attachment *attachment);

/* Replaces any evidence that has not been sent yet. It is sent before the report of the exit. */
void attachment_send_evidence(struct attachment *attachment, const Evidence *evidence,
                              bool is_urgent);

/* Replaces any progress that has not been sent yet. */
void attachment_send_printed(struct attachment *attachment, const PrintedProgress *printed);

/* The last that was given, or NULL. */
const Evidence *attachment_evidence(const struct attachment *attachment);

/* Tries, for as long as it exists, to tell the sidecar how the command ended. */
void attachment_report(struct attachment *attachment, struct exit_status status,
                       const char *detail);
