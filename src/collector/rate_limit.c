/* A token bucket, kept as the time at which it will be full again. */
#include "collector/rate_limit.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"

#define BURST (8 * SECOND)

enum { BUCKETS = 16384, BYTES_PER_SECOND = 2 * MIB, BYTES_PER_PUSH = 8 * KIB };

bool rate_limit_take(struct rate_limit *limit, const char *address, size_t bytes,
                     uint64_t steady_now, struct error *err)
{
    if (!limit->paid_until)
        limit->paid_until = xcalloc(BUCKETS, sizeof *limit->paid_until);
    uint64_t *paid_until = &limit->paid_until[text_hash(address, strlen(address)) % BUCKETS];
    uint64_t cost = (bytes + BYTES_PER_PUSH) * SECOND / BYTES_PER_SECOND;
    uint64_t until = (*paid_until > steady_now ? *paid_until : steady_now) + cost;
    if (until > steady_now + BURST)
        return fail(err, ERR_TOO_FAST, "%s pushes faster than %d MiB or %d pushes a second",
                    address, BYTES_PER_SECOND / MIB, BYTES_PER_SECOND / BYTES_PER_PUSH);
    *paid_until = until;
    return true;
}

void rate_limit_free(struct rate_limit *limit)
{
    free(limit->paid_until);
}
