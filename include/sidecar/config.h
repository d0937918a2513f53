/* What the flags say. Text that was not given is NULL. */
#pragma once

#include "identity/identity.h"
#include "membership/membership.h"

struct config {
    struct identity_config identity;
    struct membership_config membership;
    const char *listen, *dns_server;
    int port_to_keep; /* if not 0, the port that an embedded sidecar had before it died */

    const char *state_dir, *snapshot_on_exit, *report, *follow;
    long max_runs, max_state;
    uint64_t follow_lease;

    const char *token, *token_file;
    bool trust_loopback, public_read;
};
