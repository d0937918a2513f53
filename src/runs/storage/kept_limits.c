#include "runs/storage/kept_limits.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"

/* Notes have no checksum, and a damaged digit must not evict runs. So the number is written twice.
 */
static char *note_of(uint64_t limit)
{
    return xasprintf("%" PRIu64 " %" PRIu64, limit, limit);
}

static uint64_t limit_in(const char *note)
{
    uint64_t limit = note ? strtoull(note, NULL, 10) : 0;
    AUTO_FREE char *expected = note_of(limit);
    return text_equal(note, expected) && limit <= SIZE_MAX / 4 ? limit : 0;
}

static void settle(struct state_dir *dir, const char *flag, bool is_given, size_t held,
                   size_t *limit)
{
    uint64_t kept = limit_in(state_dir_metadata(dir, flag));
    if (is_given && held > *limit && kept != *limit)
        log_warn(
            "--%s is %zu and --state-dir holds %zu, so writes will evict the oldest ended runs",
            flag, *limit, held);
    if (!is_given && kept > *limit)
        *limit = kept;
    /* An earlier release left no note of its limits. */
    bool is_raised = !is_given && !kept && held > *limit;
    if (is_raised) {
        *limit = 2 * held;
        log_info("--state-dir holds more than the default --%s, so that is now %zu", flag, *limit);
    }
    AUTO_FREE char *now = note_of(*limit);
    if ((is_given || is_raised) && kept != *limit)
        state_dir_keep(dir, flag, now);
}

void kept_limits_settle(struct state_dir *dir, struct store *store, bool has_max_runs,
                        bool has_max_state)
{
    struct error ignored;
    if (!state_dir_is_open(dir) || !state_dir_check_loaded(dir, &ignored))
        return;
    settle(dir, LIMIT_PREFIX "runs", has_max_runs, store->by_id.count, &store->max_runs);
    settle(dir, LIMIT_PREFIX "state", has_max_state, store->charged_bytes,
           &store->max_charged_bytes);
}
