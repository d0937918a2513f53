#pragma once

#include "net/remote.h"

enum wait_outcome {
    WAIT_DONE,
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED,
    WAIT_REFUSED, /* remote->reason says why */
};

/*
 * Waits for `conditions` (as the parameter `for` takes them), telling what is still missing
 * whenever that changes. A sidecar that is starting or restarting is waited for too.
 */
enum wait_outcome wait_for(struct remote *remote, const char *conditions, uint64_t timeout);
