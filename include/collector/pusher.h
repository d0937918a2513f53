/*
 * A job's half of a push: it keeps the collector up to date with this sidecar's runs, one request
 * at a time. Whatever the collector does, the job hears of it only as a line in the log.
 */
#pragma once

#include "io/net/remote.h"
#include "roster/membership/membership.h"

/* Each of these must outlive the pusher. */
struct pusher_parts {
    struct remote_config collector;
    struct event_base *loop;
    struct store *store;
    struct identity *identity;
    struct membership *membership;
    const Origin *labelled; /* holds the labels */
    uint64_t interval;      /* between the pushes of a live run that has no news */
    bool stands_alone;      /* other `run`s may have the job's uid too */
    /* An outcome that is not taken at once waits in the user's home; or else that long here. */
    bool uses_home;
    uint64_t grace;
};

struct pusher;

/* NULL if there is no collector, or if its flags are wrong, which it logs. The rest take NULL. */
struct pusher *pusher_new(const struct pusher_parts *parts);

/* A run or the roster has changed. */
void pusher_review(struct pusher *pusher);

/* Blocks for under two seconds, or `grace`, to push what is left, without running the loop, and
 * frees it. */
void pusher_finish(struct pusher *pusher);
