/* What the flags say. Text that was not given is NULL. */
#pragma once

#include "base/text.h"
#include "roster/membership/membership.h"
#include "task/identity/identity.h"

struct config {
    struct identity_config identity;
    struct membership_config membership;
    const char *listen, *dns_server;
    int port_to_keep;         /* if not 0, the port that an embedded sidecar had before it died */
    bool is_check;            /* it serves `rollcall check`, which leaves no record */
    bool may_do_without_port; /* an embedded sidecar whose port is taken goes on with no roster */

    const char *state_dir, *snapshot_on_exit, *report, *follow;
    long max_runs, max_state;
    bool has_max_runs, has_max_state; /* they were given, and are not just the defaults */
    uint64_t max_age, follow_lease;

    const char *token, *token_file;
    const char *read_token, *read_token_file, *push_token, *push_token_file;
    bool trust_loopback, public_read;
    struct text_list origins;

    const char *collector, *collector_token, *collector_token_file;
    struct text_list labels;
    const char *notify, *notify_file, *external_url, *ca_file;
};
