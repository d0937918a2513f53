/*
 * `rollcall run`: runs a command, after the barrier if it is asked to, and reports how it ended.
 *
 * The process that the launcher sees only passes on signals, reaps and copies output. All that can
 * block or crash (the network, the disk, an embedded sidecar, reading the output) is in a helper
 * process. So once the command has started, no trouble of rollcall's reaches it.
 */
#pragma once

#include "io/net/remote.h"
#include "io/process/output_copy.h"
#include "roster/membership/membership.h"
#include "task/identity/identity.h"

/* A sidecar for the helper to serve, where there is no --url. */
struct embedded_sidecar {
    struct membership *(*membership)(void *sidecar);
    /* Listens on `port` if that is not 0, and sets *at to its address. NULL on failure. */
    void *(*start)(void *context, struct event_base *loop, int port, struct endpoint *at,
                   struct error *err);
    void (*stop)(void *sidecar, void (*done)(void *), void *context);
    void (*free)(void *sidecar);
    void *context;
};

struct runner_config {
    char *const *words; /* the command, as it lies in our own arguments */
    struct remote_config remote;
    struct embedded_sidecar embedded;
    enum capture capture;
    const char *report;      /* NULL for none, or if the embedded sidecar writes it */
    const char *env_targets; /* NULL unless the command is to get launch variables */
    const struct identity_config *identity; /* for those, where no sidecar supplies them */
    uint64_t wait_timeout;                  /* 0 for no barrier */
    uint64_t linger, kill_after;
    uint64_t stall_after, stop_stalled_after; /* the second is 0 for never */
    uint32_t restarts;
    bool exits_by_advice;
    bool starts_on_timeout, stops_on_failure, is_verbose, has_observer, asks_hardware;
};

/* Returns the exit status, unless it dies of the signal that the command died of. */
int runner_run(const struct runner_config *config);

/* Becomes the command, for a `run` that another one watches already. */
_Noreturn void runner_step_aside(const struct runner_config *config);
