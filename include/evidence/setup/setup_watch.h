/* Describes how this member is set up, off the loop, each time that more of that is known. */
#pragma once

#include "diagnosis/messages.h"
#include "io/net/dns.h"

struct setup_watch_parts {
    struct resolver *resolver;
    char *const *words;     /* the command; NULL for `rollcall check` */
    const char *chief_host; /* empty unless the job spans several hosts */
    const char *key;        /* for digests; may be empty */
    void (*on_change)(void *context, const Setups *setups);
    void *context;
};

struct setup_watch;

struct setup_watch *setup_watch_new(const struct setup_watch_parts *parts);

/* The rest take a watch that is NULL too. */

/* Of several ranks, the lowest stands for the member. */
void setup_watch_take_rank(struct setup_watch *watch, const RankSetup *setup, uint32_t rank);

/* Only the first counts, since a GPU that fails later is no part of the set-up. Takes NULL. */
void setup_watch_take_hardware(struct setup_watch *watch, const Hardware *hardware);

/* Waits a moment for what is under way. */
void setup_watch_flush(struct setup_watch *watch);
void setup_watch_free(struct setup_watch *watch);
