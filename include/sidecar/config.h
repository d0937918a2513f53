/* What the flags say. Text that was not given is NULL. */
#pragma once

#include "identity/identity.h"
#include "membership/membership.h"

struct config {
    struct identity_config identity;
    struct membership_config membership;
    const char *listen, *dns_server;

    const char *state_dir, *snapshot_on_exit, *follow;
    long max_runs, max_state;

    const char *token, *token_file;
    bool trust_loopback, public_read;
};
