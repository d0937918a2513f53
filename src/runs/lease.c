#include "runs/lease.h"

#include "base/clock.h"
#include "runs/lifecycle.h"
#include "runs/origin.h"

#define RETRY_AFTER SECOND

enum { ABORTS_PER_CALL = 100 };

static Lease *stored_lease(const struct run *run, struct arena *arena)
{
    const struct part *part = run_part(run, PART_LEASE);
    Lease *record = part ? part_unpack(part, arena) : message_new(OUR_TYPE(supervision), arena);
    record->run_id = (char *)run->id;
    return record;
}

bool lease_set(struct store *store, const char *run_id, uint64_t lease, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    Lease *record = stored_lease(store_find(store, run_id), &arena);
    record->lease_ns = lease;
    return store_put(store, record, err);
}

bool lease_set_followed(struct store *store, const char *run_id, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    Lease *record = stored_lease(store_find(store, run_id), &arena);
    record->followed = true;
    return store_put(store, record, err);
}

static bool is_live(const struct run *run)
{
    return run_part(run, PART_RUN) && !part_has_ended(run_part(run, PART_RUN));
}

static uint64_t lease_of(const struct store *store, const struct run *run)
{
    const struct part *record = run_part(run, PART_LEASE);
    if (!record || !is_live(run))
        return 0;
    return !record->lease_ns && record->is_followed ? store->followed_lease : record->lease_ns;
}

uint64_t lease_renew(const struct store *store, struct run *run, uint64_t steady_now)
{
    uint64_t lease = lease_of(store, run);
    if (!lease || __builtin_add_overflow(steady_now, lease, &run->lease_due))
        run->lease_due = 0;
    return run->lease_due;
}

void lease_reset(struct run *run)
{
    run->lease_due = 0;
}

static bool abort_for_silence(struct store *store, struct run *run, uint64_t now)
{
    AUTO_BUF struct buf detail = {0};
    bool is_pushed = run_is_pushed(run);
    buf_puts(&detail, is_pushed
                          ? "Run aborted because its job stopped pushing with no outcome: "
                            "the collector heard nothing for "
                          : "Run aborted because its lease ran out: the driver wrote nothing for ");
    buf_add_duration(&detail, lease_of(store, run));
    buf_putc(&detail, '.');
    struct error err;
    if (!run_abandon(store, run, buf_text(&detail), now, &err) ||
        (is_pushed && !origin_note_silence(store, run, now, &err)))
        return store_rollback(store);
    /* What a job does or fails to do must not evict another namespace's runs. */
    return store_commit(store, is_pushed ? QUOTA_SETTLED : QUOTA_RESERVE, &err);
}

uint64_t leases_expire(struct store *store, uint64_t steady_now, uint64_t now)
{
    WRITING_TO(store);
    /* Making room for an abort may move the list, but never evicts a live run. */
    struct run *overdue[ABORTS_PER_CALL];
    size_t count = 0;
    uint64_t next = 0;
    for (size_t i = 0; i < store->by_id.count; i++) {
        struct run *run = store->by_id.items[i];
        if (!lease_of(store, run))
            continue;
        uint64_t due = run->lease_due ? run->lease_due : lease_renew(store, run, steady_now);
        if (due && due <= steady_now && count < COUNT_OF(overdue))
            overdue[count++] = run;
        else if (due && (!next || due < next))
            next = due;
    }
    bool has_failed = false;
    for (size_t i = 0; i < count; i++)
        has_failed |= !abort_for_silence(store, overdue[i], now);
    if (has_failed && (next <= steady_now || next > steady_now + RETRY_AFTER))
        return steady_now + RETRY_AFTER;
    return next;
}

bool abort_followed_runs(struct store *store, uint64_t now, struct error *err)
{
    for (size_t i = 0; i < store->by_id.count; i++) {
        struct run *run = store->by_id.items[i];
        const struct part *record = run_part(run, PART_LEASE);
        if (is_live(run) && record && record->is_followed &&
            !run_abandon(store, run,
                         "Run aborted because the Ray session that ran it was replaced.", now, err))
            return false;
    }
    return true;
}
