/* How fast each address may push. A zeroed limit has seen nobody. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct rate_limit {
    uint64_t *paid_until; /* by a hash of the address, on the steady clock */
};

/* Counts a push of that size, or fails with ERR_TOO_FAST and counts nothing. */
bool rate_limit_take(struct rate_limit *limit, const char *address, size_t bytes,
                     uint64_t steady_now, struct error *err);

void rate_limit_free(struct rate_limit *limit);
