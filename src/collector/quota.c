/*
 * When the store is full, the namespace that holds the most gives up its oldest ended run. So all
 * that want more end up with equal shares, and one that is under its share loses nothing.
 */
#include <stdlib.h>

#include "base/table.h"
#include "merging.h"

/* Live runs are never evicted, so a namespace's may take only this many times the room they leave.
 */
enum { CROWDING_FACTOR = 16 };

/* With the shared push token, names cost nothing, so such a push leaves each namespace this part.
 */
enum { SAFE_FRACTION = 32 };

enum measure { RUNS, BYTES, MEASURES };

struct share {
    struct share *next;
    uint64_t term;
    size_t all[MEASURES], live[MEASURES];
    bool is_spent; /* it has no ended run left */
};

struct shares {
    struct share *first, *own;
    size_t live[MEASURES];
    size_t safe[MEASURES]; /* another namespace that holds no more than this loses nothing */
};

static struct shares measure_shares(const struct store *store, const struct run *own,
                                    struct arena *arena)
{
    struct shares shares = {0};
    struct table by_term = {0};
    for (size_t i = 0; i < store->by_age.count; i++) {
        const struct run *run = store->by_age.items[i];
        struct share *share = table_get(&by_term, 0, run->namespace_term);
        if (!share) {
            share = arena_alloc(arena, sizeof *share);
            *share = (struct share){shares.first, run->namespace_term};
            table_put(&by_term, 0, run->namespace_term, shares.first = share);
        }
        size_t size[] = {[RUNS] = 1, [BYTES] = run->charged_bytes};
        for (enum measure by = 0; by < MEASURES; by++) {
            size_t live = run != own && run_is_live(run) ? size[by] : 0;
            share->all[by] += size[by];
            share->live[by] += live;
            shares.live[by] += live;
        }
    }
    shares.own = table_get(&by_term, 0, own->namespace_term);
    free(by_term.slots);
    return shares;
}

static struct run *oldest_ended(const struct store *store, const struct share *share,
                                const struct run *own)
{
    const struct run_list *list =
        share->term ? store_runs_near_term(store, share->term) : &store->by_age;
    for (size_t i = 0; i < list->count; i++) {
        struct run *run = list->items[i];
        if (run != own && run->namespace_term == share->term && !run_is_live(run))
            return run;
    }
    return NULL;
}

static bool evict_one(struct store *store, const struct shares *shares, enum measure by,
                      const struct run *own)
{
    for (;;) {
        struct share *largest = NULL;
        for (struct share *share = shares->first; share; share = share->next)
            if (!share->is_spent &&
                (share == shares->own ||
                 (share->all[by] > shares->own->all[by] && share->all[by] > shares->safe[by])) &&
                (!largest || share->all[by] > largest->all[by]))
                largest = share;
        if (!largest)
            return false;
        struct run *victim = oldest_ended(store, largest, own);
        largest->is_spent = !victim;
        if (!victim)
            continue;
        largest->all[RUNS]--;
        largest->all[BYTES] -= victim->charged_bytes;
        store_evict(store, victim);
        return true;
    }
}

static bool crowds(size_t used, size_t total, size_t limit)
{
    return total >= limit || used > CROWDING_FACTOR * (limit - total);
}

static bool fail_as_full(const char *flag, struct error *err)
{
    return fail(
        err, ERR_NO_ROOM,
        "this namespace has no room left under the collector's %s: it has its share, and live "
        "runs are never evicted",
        flag);
}

bool quota_settle(struct store *store, const struct quota_claim *claim, struct error *err)
{
    size_t max_bytes = store_byte_limit(store, QUOTA_ORDINARY), runs = store->by_id.count;
    bool has_grown = store->charged_bytes > claim->bytes_before;
    bool is_live = run_is_live(claim->run);
    if (!(claim->is_new && crowds(runs, runs, store->max_runs)) &&
        !(has_grown &&
          (claim->is_new ? crowds(store->charged_bytes, store->charged_bytes, max_bytes)
                         : store->charged_bytes > max_bytes)))
        return true;
    AUTO_ARENA struct arena arena = {0};
    struct shares shares = measure_shares(store, claim->run, &arena);
    shares.safe[RUNS] = claim->is_of_team ? 0 : store->max_runs / SAFE_FRACTION;
    shares.safe[BYTES] = claim->is_of_team ? 0 : max_bytes / SAFE_FRACTION;
    if (claim->is_new && is_live &&
        crowds(shares.own->live[RUNS], shares.live[RUNS], store->max_runs))
        return fail_as_full("--max-runs", err);
    if (claim->is_new && is_live && crowds(shares.own->live[BYTES], shares.live[BYTES], max_bytes))
        return fail_as_full("--max-state", err);

    while (claim->is_new && store->by_id.count > store->max_runs)
        if (!evict_one(store, &shares, RUNS, claim->run))
            return fail_as_full("--max-runs", err);
    while (store->charged_bytes > max_bytes && evict_one(store, &shares, BYTES, claim->run))
        continue;
    bool may_use_reserve = claim->has_just_ended && !claim->is_new;
    return store->charged_bytes <=
               store_byte_limit(store, may_use_reserve ? QUOTA_RESERVE : QUOTA_ORDINARY) ||
           store->charged_bytes <= claim->bytes_before || fail_as_full("--max-state", err);
}
