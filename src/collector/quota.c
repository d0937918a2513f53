/*
 * A push evicts only runs of its own namespace. A namespace may grow until it holds 16 times the
 * room that is left, which keeps some room for the others without a quota for each.
 */
#include "merging.h"

enum { CROWDING_FACTOR = 16, LARGE_SHARE_DIVISOR = 8 };

struct usage {
    size_t runs, bytes;
};

static size_t minus(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static bool crowds(size_t used, size_t total, size_t limit)
{
    return total > limit || used > CROWDING_FACTOR * (limit - total);
}

/* A namespace with a large share frees twice what it takes, so that later ones get theirs. */
static size_t debt_for(size_t taken, size_t used, size_t limit)
{
    return used > limit / LARGE_SHARE_DIVISOR ? 2 * taken : taken;
}

static bool is_neighbour(const struct run *run, const struct run *own)
{
    return run != own && run->namespace_term == own->namespace_term;
}

static void measure(const struct store *store, const struct run *own, struct usage *all,
                    struct usage *live)
{
    const struct run_list *list = store_runs_near_term(store, own->namespace_term);
    for (size_t i = 0; i < list->count; i++) {
        const struct run *run = list->items[i];
        if (!is_neighbour(run, own) || (i && run == list->items[i - 1]))
            continue;
        all->runs++;
        all->bytes += run->charged_bytes;
        live->runs += run_is_live(run);
        live->bytes += run_is_live(run) ? run->charged_bytes : 0;
    }
}

static struct run *oldest_ended(const struct store *store, const struct run *own)
{
    const struct run_list *list = store_runs_near_term(store, own->namespace_term);
    for (size_t i = 0; i < list->count; i++)
        if (is_neighbour(list->items[i], own) && !run_is_live(list->items[i]))
            return list->items[i];
    return NULL;
}

/* A run pays as it begins and as it ends, so that a stream of small pushes evicts nothing. */
static void evict_for(struct store *store, const struct quota_claim *claim, struct usage used)
{
    size_t max_bytes = store_byte_limit(store, QUOTA_ORDINARY);
    bool pays = claim->is_new || claim->has_just_ended;
    struct usage debt = {debt_for(claim->is_new, used.runs, store->max_runs),
                         debt_for(pays ? claim->run->charged_bytes : 0, used.bytes, max_bytes)};
    while ((debt.runs && crowds(used.runs, store->by_id.count, store->max_runs)) ||
           (debt.bytes && crowds(used.bytes, store->charged_bytes, max_bytes))) {
        struct run *victim = oldest_ended(store, claim->run);
        if (!victim)
            return;
        used = (struct usage){used.runs - 1, used.bytes - victim->charged_bytes};
        debt = (struct usage){minus(debt.runs, 1), minus(debt.bytes, victim->charged_bytes)};
        store_evict(store, victim);
    }
}

static bool fail_as_full(const char *flag, struct error *err)
{
    return fail(err, ERR_NO_ROOM,
                "this namespace has no room left under the collector's %s, and a push evicts "
                "only ended runs of its own namespace",
                flag);
}

bool quota_settle(struct store *store, const struct quota_claim *claim, struct error *err)
{
    size_t runs = store->by_id.count, max_bytes = store_byte_limit(store, QUOTA_ORDINARY);
    if (!(claim->is_new && crowds(runs, runs, store->max_runs)) &&
        !crowds(store->charged_bytes, store->charged_bytes, max_bytes))
        return true;
    struct usage all = {0}, live = {0};
    measure(store, claim->run, &all, &live);
    evict_for(store, claim, all);

    if (claim->is_new && store->by_id.count == runs && crowds(live.runs, runs, store->max_runs))
        return fail_as_full("--max-runs", err);
    bool is_too_large = claim->has_just_ended && !claim->is_new
                            ? store->charged_bytes > store_byte_limit(store, QUOTA_RESERVE)
                            : crowds(live.bytes, store->charged_bytes, max_bytes);
    return !is_too_large || store->charged_bytes <= claim->bytes_before ||
           fail_as_full("--max-state", err);
}
