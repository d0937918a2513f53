/* Which runs make room for new ones: the oldest that have ended. */
#include "changes.h"

enum { RESERVE_FRACTION = 16, EVICTIONS_PER_CALL = 100 };

/* Until its record has come, a run is as live as its attempts. */
bool run_is_live(const struct run *run)
{
    const struct part_list *parts = &run->parts[run_part(run, PART_RUN) ? PART_RUN : PART_ATTEMPT];
    for (size_t i = 0; i < parts->count; i++)
        if (!part_has_ended(parts->items[i]))
            return true;
    return false;
}

void store_evict(struct store *store, struct run *run)
{
    store_remove(store, run);
    store->changes[store->change_count - 1].is_eviction = true;
}

size_t store_byte_limit(const struct store *store, enum store_quota quota)
{
    size_t reserve = quota == QUOTA_ORDINARY ? store->max_charged_bytes / RESERVE_FRACTION : 0;
    return store->max_charged_bytes - reserve;
}

bool store_evict_to_fit(struct store *store, enum store_quota quota, size_t *evicted,
                        struct error *err)
{
    size_t max_charged_bytes = store_byte_limit(store, quota);
    if (!store->bytes_added || quota == QUOTA_SETTLED)
        return true;
    const struct run *being_written =
        quota == QUOTA_IMPORT ? NULL : store->changes[store->staged_count].run;
    /* More runs than the limit may have been loaded, and they must still take writes. */
    bool adds_run = false;
    for (size_t i = store->staged_count; i < store->change_count && !adds_run; i++)
        adds_run = store->changes[i].type == CHANGE_RUN_ADDED;

    size_t next = 0;
    while ((adds_run && store->by_age.count > store->max_runs) ||
           store->charged_bytes > max_charged_bytes) {
        if (next == store->by_age.count && store->charged_bytes > max_charged_bytes)
            return store_fail_as_full(store, err);
        if (next == store->by_age.count)
            return fail(err, ERR_NO_ROOM,
                        "--max-runs is %zu, and live runs are never evicted: end or delete one",
                        store->max_runs);
        struct run *run = store->by_age.items[next];
        if (run == being_written || run_is_live(run)) {
            next++;
            continue;
        }
        store_evict(store, run);
        ++*evicted;
    }
    return true;
}

bool store_evict_older(struct store *store, uint64_t cutoff_ns)
{
    WRITING_TO(store);
    size_t evicted = 0;
    for (size_t next = 0; next < store->by_age.count && evicted < EVICTIONS_PER_CALL;) {
        struct run *run = store->by_age.items[next];
        const struct part *record = run_part(run, PART_RUN);
        if (run->start_ns >= cutoff_ns)
            break;
        if (run_is_live(run) || (record && record->end_ns >= cutoff_ns)) {
            next++;
            continue;
        }
        store_evict(store, run);
        evicted++;
    }
    struct error ignored;
    return store_commit(store, QUOTA_SETTLED, &ignored) && evicted == EVICTIONS_PER_CALL;
}
