#include "runs/storage/kept_limits.h"

#include "base/log.h"
#include "base/text.h"

static void settle(struct state_dir *dir, const char *flag, bool is_given, size_t held,
                   size_t *limit)
{
    const char *text = state_dir_metadata(dir, flag);
    uint64_t kept = 0;
    if (text)
        text_to_uint(text, SIZE_MAX / 4, &kept);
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
    AUTO_FREE char *now = xasprintf("%zu", *limit);
    if ((is_given || is_raised) && kept != *limit)
        state_dir_keep(dir, flag, now);
}

void kept_limits_settle(struct state_dir *dir, struct store *store, bool has_max_runs,
                        bool has_max_state)
{
    struct error ignored;
    if (!state_dir_is_open(dir) || !state_dir_check_loaded(dir, &ignored))
        return;
    settle(dir, "max-runs", has_max_runs, store->by_id.count, &store->max_runs);
    settle(dir, "max-state", has_max_state, store->charged_bytes, &store->max_charged_bytes);
}
