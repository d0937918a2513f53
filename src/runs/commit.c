/* The way of a change from open to staged to kept, or back. store.h has the rules. */
#include <assert.h>
#include <stdlib.h>

#include "changes.h"
#include "lists.h"

enum { KEPT_CHANGE_CAPACITY = 256 };

void store_remember(struct store *store, struct change change)
{
    assert(store->writers || !store->journal);
    if (store->change_count == store->change_capacity) {
        store->change_capacity = store->change_capacity ? store->change_capacity * 2 : 8;
        store->changes = xreallocarray(store->changes, store->change_capacity, sizeof change);
    }
    store->changes[store->change_count++] = change;
}

struct store *store_begin(struct store *store)
{
    if (store->writers++ || !store->staged_count)
        return store;
    for (size_t i = 0; i < store->staged_count; i++)
        store_apply(store, &store->changes[i]);
    store->revision = store->changes[store->staged_count - 1].revision;
    return store;
}

void store_end(struct store *const *writing)
{
    struct store *store = *writing;
    if (--store->writers || !store->staged_count)
        return;
    assert(store->change_count == store->staged_count);
    for (size_t i = store->staged_count; i-- > 0;)
        store_undo(store, &store->changes[i]);
    store->revision = store->confirmed_revision;
}

void store_release(struct store *store, const struct change *change, bool is_kept)
{
    free(change->metadata_text);
    if (change->type == (is_kept ? CHANGE_RUN_REMOVED : CHANGE_RUN_ADDED))
        run_free_shell(change->run);
    if (is_kept && change->before && store->forks)
        part_list_insert(&store->retired, store->retired.count, change->before);
    else
        part_free(is_kept ? change->before : change->after);
}

void store_stamp(struct store *store, const struct change *change)
{
    store->evictions += change->is_eviction;
    if (change->type != CHANGE_PART)
        return;
    enum part_kind kind = (change->before ? change->before : change->after)->kind;
    store->changed[kind] = change->run->parts[kind].changed = change->revision;
    if (!part_terms_equal(change->before, change->after))
        store->terms_changed = change->revision;
}

static void shrink_log(struct store *store)
{
    if (store->change_count || store->change_capacity <= KEPT_CHANGE_CAPACITY)
        return;
    free(store->changes);
    store->changes = NULL;
    store->change_capacity = 0;
}

bool store_rollback(struct store *store)
{
    while (store->change_count > store->staged_count) {
        const struct change *change = &store->changes[--store->change_count];
        store_undo(store, change);
        store_release(store, change, false);
    }
    store->bytes_added = 0;
    shrink_log(store);
    return false;
}

void store_number_changes(struct store *store)
{
    bool changes_runs = false;
    for (size_t i = store->staged_count; i < store->change_count && !changes_runs; i++)
        changes_runs = store->changes[i].type != CHANGE_METADATA;
    if (!store->staged_count)
        store->confirmed_revision = store->revision;
    store->revision += changes_runs;
    for (size_t i = store->staged_count; i < store->change_count; i++)
        store->changes[i].revision = store->revision;
    store->staged_count = store->change_count;
    store->bytes_added = 0;
}

/* The first `count` changes are in effect, and will stay so. */
static void keep(struct store *store, size_t count)
{
    uint64_t before = store->confirmed_revision;
    for (size_t i = 0; i < count; i++) {
        store_stamp(store, &store->changes[i]);
        store_release(store, &store->changes[i], true);
    }
    store->revision = store->confirmed_revision = store->changes[count - 1].revision;
    store->staged_count = store->change_count -= count;
    memmove(store->changes, store->changes + count, store->change_count * sizeof *store->changes);
    shrink_log(store);
    if (store->revision != before && store->on_change)
        store->on_change(store->on_change_context);
}

bool store_commit(struct store *store, enum store_quota quota, struct error *err)
{
    if (store->change_count == store->staged_count)
        return true;
    size_t evicted = 0;
    if (!store_evict_to_fit(store, quota, &evicted, err) ||
        (store->journal && !store->journal(store->journal_context, err)))
        return store_rollback(store);
    if (store->is_locked) {
        error_set(err, ERR_UNAVAILABLE, "an import is under way");
        return store_rollback(store);
    }
    store_number_changes(store);
    if (!store->journal)
        keep(store, store->staged_count);
    return true;
}

void store_confirm(struct store *store, size_t count)
{
    assert(!store->writers);
    for (size_t i = 0; i < count; i++)
        store_apply(store, &store->changes[i]);
    if (count)
        keep(store, count);
}

void store_discard(struct store *store, size_t kept)
{
    assert(!store->writers);
    while (store->change_count > kept)
        store_release(store, &store->changes[--store->change_count], false);
    store->staged_count = kept;
    shrink_log(store);
}
