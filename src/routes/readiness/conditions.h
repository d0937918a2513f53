/* What /v1/wait and /readyz can be asked. Targets come from our own facts, never a request. */
#pragma once

#include "io/net/probe.h"
#include "routes/readiness/readiness.h"

/* A set of conditions, with the probes that they need. */
struct checks {
    const struct readiness_sources *sources;
    struct prober *prober;
    unsigned wanted; /* a bit for each condition */
    uint64_t identity_revision;
    uint64_t since;  /* an open port counts only if it was seen open after this */
    uint64_t starts; /* the roster counts as complete once an attempt beyond these has begun */
    bool counts_at_barrier;
    struct port_check *ports;
    size_t port_count;
};

/* Reads every `for` of the query. */
bool conditions_parse(const struct target *target, unsigned *wanted, struct error *err);

/* Fails with ERR_NOT_FOUND if a fact that is needed is unknown. Call checks_free() either way. */
bool checks_start(struct checks *checks, const struct readiness_sources *sources,
                  struct prober *prober, unsigned wanted, uint64_t since, bool counts_at_barrier,
                  struct error *err);
void checks_free(struct checks *checks);

/* If they do not, and `why` is not NULL, says which hosts or ranks are missing, and why. */
bool checks_hold(const struct checks *checks, struct buf *why);

/* Adds their names, with commas between. */
void conditions_name(struct buf *out, unsigned set);
