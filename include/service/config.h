/* What the flags say. Text that was not given is NULL. */
#pragma once

#include <stdint.h>

#include "address/address.h"
#include "net/remote.h"
#include "task/task.h"

struct config {
    const char *listen, *dns_server;
    struct address_inputs addresses;
    struct task_overrides overrides;
    const char *labels_file, *annotations_file;

    const char *chief;
    uint64_t lost_after, linger;
    bool is_embedded; /* served from within `rollcall run` */

    const char *state_dir, *snapshot_on_exit, *follow;
    long max_runs, max_state;

    const char *token, *token_file;
    bool trust_loopback, public_read;
};
