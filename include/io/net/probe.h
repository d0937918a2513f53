/* Keeps track of whether ports accept connections. One probe serves all who ask. */
#pragma once

#include "io/net/dns.h"

struct prober;
struct probe;

struct probe_result {
    bool is_open;
    bool has_no_record, was_refused;
    const char *reason;  /* why not; never names the host */
    uint64_t checked_at; /* on the steady clock; 0 before the first result */
};

/* `on_result` is called when some port is found open. */
struct prober *prober_new(struct resolver *resolver, void (*on_result)(void *), void *context);
void prober_free(struct prober *prober);

/* Probing goes on for a while after the last release, for the sake of callers who poll. */
struct probe *probe_acquire(struct prober *prober, const char *host, int port);
/* It goes on for at least `kept_for`, in case someone asks again. */
void probe_release(struct probe *probe, uint64_t kept_for);

/* Has a port that was open looked at again, unless it has been since then. */
void probe_confirm(struct probe *probe, uint64_t since);

const struct probe_result *probe_result(const struct probe *probe);
