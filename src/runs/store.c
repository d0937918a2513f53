#include "runs/store.h"

#include <stdlib.h>

#include "base/limits.h"

enum { RESERVE_FRACTION = 16, KEPT_CHANGE_CAPACITY = 64 };

/* Makes room for one more item at `index` in an array of pointers, and returns the array. */
static void *open_gap(void *items, size_t *count, size_t *capacity, size_t index)
{
    if (*count == *capacity) {
        *capacity = *capacity ? *capacity * 2 : 1;
        items = xreallocarray(items, *capacity, sizeof(void *));
    }
    void **pointers = items;
    memmove(pointers + index + 1, pointers + index, ((*count)++ - index) * sizeof *pointers);
    return items;
}

static void close_gap(void *items, size_t *count, size_t index)
{
    void **pointers = items;
    memmove(pointers + index, pointers + index + 1, (--*count - index) * sizeof *pointers);
}

/* The first place whose run does not sort before the one given. */
static size_t place_in(const struct run_list *list, uint64_t start_ns, const char *id)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct run *run = list->items[middle];
        bool is_before = list->is_by_age && run->start_ns != start_ns ? run->start_ns < start_ns
                                                                      : strcmp(run->id, id) < 0;
        if (is_before)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void list_run(struct run_list *list, struct run *run)
{
    size_t index = place_in(list, run->start_ns, run->id);
    list->items = open_gap(list->items, &list->count, &list->capacity, index);
    list->items[index] = run;
}

static void unlist_run(struct run_list *list, const struct run *run)
{
    close_gap(list->items, &list->count, place_in(list, run->start_ns, run->id));
}

static void link_run(struct store *store, struct run *run)
{
    list_run(&store->by_id, run);
    list_run(&store->by_age, run);
}

static void unlink_run(struct store *store, const struct run *run)
{
    unlist_run(&store->by_id, run);
    unlist_run(&store->by_age, run);
}

static void free_run(struct run *run)
{
    for (struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++) {
        for (size_t i = 0; i < list->count; i++)
            part_free(list->items[i]);
        free(list->items);
    }
    free(run);
}

/* Its own inverse, with `before` and `after` exchanged. */
static void swap_part(struct store *store, struct run *run, size_t index, struct part *before,
                      struct part *after)
{
    enum part_kind kind = (after ? after : before)->kind;
    struct part_list *list = &run->parts[kind];
    if (!before)
        list->items = open_gap(list->items, &list->count, &list->capacity, index);
    if (after)
        list->items[index] = after;
    else
        close_gap(list->items, &list->count, index);
    store->charged_bytes +=
        (after ? after->charged_bytes : 0) - (before ? before->charged_bytes : 0);

    if (kind != PART_RUN)
        return;
    if (before)
        store->runs_in_status[before->status]--;
    if (after)
        store->runs_in_status[after->status]++;
    if (after && after->time_ns != run->start_ns) {
        unlist_run(&store->by_age, run);
        run->start_ns = after->time_ns;
        list_run(&store->by_age, run);
    }
}

static void remember(struct store *store, struct change change)
{
    if (store->change_count == store->change_capacity) {
        store->change_capacity = store->change_capacity ? store->change_capacity * 2 : 8;
        store->changes = xreallocarray(store->changes, store->change_capacity, sizeof change);
    }
    store->changes[store->change_count++] = change;
}

static void change_part(struct store *store, struct run *run, size_t index, struct part *before,
                        struct part *after)
{
    swap_part(store, run, index, before, after);
    remember(store, (struct change){CHANGE_PART, run, index, before, after, NULL, NULL});
}

void store_init(struct store *store, size_t max_runs, size_t max_charged_bytes)
{
    *store = (struct store){
        .max_runs = max_runs, .max_charged_bytes = max_charged_bytes, .by_age.is_by_age = true};
}

void store_free(struct store *store)
{
    for (size_t i = 0; i < store->by_id.count; i++)
        free_run(store->by_id.items[i]);
    free(store->by_id.items);
    free(store->by_age.items);
    free(store->changes);
}

struct run *store_find(const struct store *store, const char *id)
{
    size_t index = place_in(&store->by_id, 0, id);
    struct run *run = index < store->by_id.count ? store->by_id.items[index] : NULL;
    return run && strcmp(run->id, id) == 0 ? run : NULL;
}

struct run *store_get(const struct store *store, const char *id, struct error *err)
{
    struct run *run = store_find(store, id);
    if (run && run_part(run, PART_RUN))
        return run;
    error_set(err, ERR_NOT_FOUND, "no run has the id \"%.*s\"", MAX_ID_BYTES, id);
    return NULL;
}

size_t store_count_older(const struct store *store, uint64_t start_ns, const char *id)
{
    return place_in(&store->by_age, start_ns, id);
}

struct part *run_part(const struct run *run, enum part_kind kind)
{
    return run->parts[kind].count ? run->parts[kind].items[0] : NULL;
}

static size_t index_of_key(const struct part_list *list, const char *key)
{
    for (size_t i = list->count; i-- > 0;)
        if (strcmp(list->items[i]->key, key) == 0)
            return i;
    return list->count;
}

static size_t index_after_time(const struct part_list *list, uint64_t time_ns)
{
    size_t index = list->count;
    while (index && list->items[index - 1]->time_ns > time_ns)
        index--;
    return index;
}

struct part *run_find_part(const struct run *run, enum part_kind kind, const char *key)
{
    const struct part_list *list = &run->parts[kind];
    size_t index = index_of_key(list, key);
    return index < list->count ? list->items[index] : NULL;
}

struct part *run_latest_diagnosis(const struct run *run)
{
    const struct part_list *list = &run->parts[PART_DIAGNOSIS];
    return list->count ? list->items[list->count - 1] : NULL;
}

static struct run *find_or_add(struct store *store, const char *id, uint64_t start_ns)
{
    struct run *run = store_find(store, id);
    if (run)
        return run;
    run = xcalloc(1, sizeof *run + strlen(id) + 1);
    memcpy(run->id, id, strlen(id) + 1);
    run->start_ns = start_ns;
    for (enum part_kind kind = 0; kind < PART_KINDS; kind++)
        run->parts[kind].changed = store->revision + 1;
    link_run(store, run);
    remember(store, (struct change){.type = CHANGE_RUN_ADDED, .run = run});
    return run;
}

static bool fail_as_full(const struct store *store, struct error *err)
{
    return fail(err, ERR_NO_ROOM,
                "the limit on total state is reached: --max-state is %zu bytes, and live runs are "
                "never evicted",
                store->max_charged_bytes);
}

static bool check_quota(const struct store *store, const struct run *run, const struct part *part,
                        bool is_new, struct error *err)
{
    size_t count = run->parts[part->kind].count;
    if (is_new && part->kind == PART_ATTEMPT && count >= MAX_ATTEMPTS)
        return fail(err, ERR_NO_ROOM, "a run may have %d attempts at most", MAX_ATTEMPTS);
    if (is_new && part->kind == PART_DIAGNOSIS && count > MAX_ATTEMPTS)
        return fail(err, ERR_NO_ROOM, "a run may have %d diagnoses at most", MAX_ATTEMPTS + 1);
    if (is_new && part->kind == PART_SERIES && count >= MAX_METRICS)
        return fail(err, ERR_TOO_LARGE, "metrics: a run may have %d at most", MAX_METRICS);
    /* What an import replaces or evicts is still held until it commits. */
    return store->bytes_added + part->charged_bytes <= 2 * store->max_charged_bytes ||
           fail_as_full(store, err);
}

struct part *store_put(struct store *store, void *message, struct error *err)
{
    struct part *part = part_new(message, err);
    if (!part)
        return NULL;
    struct run *run = find_or_add(store, part_run_id_of(message), part->time_ns);
    struct part_list *list = &run->parts[part->kind];
    bool is_added = part->kind == PART_HISTORY;
    size_t index = is_added ? index_after_time(list, part->time_ns) : index_of_key(list, part->key);
    struct part *before = !is_added && index < list->count ? list->items[index] : NULL;
    bool is_same = before && part_equal(before, part);
    if (is_same || !check_quota(store, run, part, !before, err)) {
        part_free(part);
        return is_same ? before : NULL;
    }

    part->slot = before ? before->slot : ++store->last_slot;
    part->revision = store->revision + 1;
    store->bytes_added += part->charged_bytes;
    change_part(store, run, index, before, part);
    if (part->kind == PART_HISTORY && list->count > MAX_HISTORY_ENTRIES)
        change_part(store, run, 0, list->items[0], NULL);
    return part;
}

void store_remove(struct store *store, struct run *run)
{
    for (struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
        while (list->count)
            change_part(store, run, list->count - 1, list->items[list->count - 1], NULL);
    unlink_run(store, run);
    remember(store, (struct change){.type = CHANGE_RUN_REMOVED, .run = run});
}

void store_set_metadata(struct store *store, const char *name, const char *text)
{
    remember(store, (struct change){.type = CHANGE_METADATA,
                                    .metadata_key = name,
                                    .metadata_text = xstrdup(text)});
}

/* Until its record has come, a run is as live as its attempts. */
static bool is_live(const struct run *run)
{
    const struct part_list *parts = &run->parts[run_part(run, PART_RUN) ? PART_RUN : PART_ATTEMPT];
    for (size_t i = 0; i < parts->count; i++)
        if (!part_has_ended(parts->items[i]))
            return true;
    return false;
}

static bool evict_to_fit(struct store *store, enum store_quota quota, size_t *evicted,
                         struct error *err)
{
    size_t max_charged_bytes = store->max_charged_bytes;
    if (quota == QUOTA_ORDINARY)
        max_charged_bytes -= max_charged_bytes / RESERVE_FRACTION;
    const struct run *being_written = quota == QUOTA_IMPORT ? NULL : store->changes[0].run;
    /* More runs than the limit may have been loaded, and they must still take writes. */
    bool adds_run = false;
    for (size_t i = 0; i < store->change_count && !adds_run; i++)
        adds_run = store->changes[i].type == CHANGE_RUN_ADDED;

    size_t next = 0;
    while ((adds_run && store->by_age.count > store->max_runs) ||
           store->charged_bytes > max_charged_bytes) {
        if (next == store->by_age.count && store->charged_bytes > max_charged_bytes)
            return fail_as_full(store, err);
        if (next == store->by_age.count)
            return fail(err, ERR_NO_ROOM,
                        "--max-runs is %zu, and live runs are never evicted: end or delete one",
                        store->max_runs);
        struct run *run = store->by_age.items[next];
        if (run == being_written || is_live(run)) {
            next++;
            continue;
        }
        store_remove(store, run);
        ++*evicted;
    }
    return true;
}

static void undo(struct store *store, const struct change *change)
{
    if (change->type == CHANGE_PART) {
        swap_part(store, change->run, change->index, change->after, change->before);
        part_free(change->after);
    } else if (change->type == CHANGE_RUN_ADDED) {
        unlink_run(store, change->run);
        free_run(change->run);
    } else if (change->type == CHANGE_RUN_REMOVED) {
        link_run(store, change->run);
    }
}

static void keep(struct store *store, const struct change *change)
{
    if (change->type == CHANGE_PART) {
        enum part_kind kind = (change->before ? change->before : change->after)->kind;
        store->changed[kind] = change->run->parts[kind].changed = store->revision;
        part_free(change->before);
    } else if (change->type == CHANGE_RUN_REMOVED) {
        free_run(change->run);
    }
}

static void forget_changes(struct store *store)
{
    for (size_t i = 0; i < store->change_count; i++)
        free(store->changes[i].metadata_text);
    store->change_count = store->bytes_added = 0;
    if (store->change_capacity > KEPT_CHANGE_CAPACITY) {
        free(store->changes);
        store->changes = NULL;
        store->change_capacity = 0;
    }
}

static bool write_journal(struct store *store, uint64_t revision, struct error *err)
{
    bool written = !store->journal || store->journal(store->journal_context, store, revision, err);
    store->journal_failures += !written;
    return written;
}

bool store_rollback(struct store *store)
{
    for (size_t i = store->change_count; i-- > 0;)
        undo(store, &store->changes[i]);
    forget_changes(store);
    return false;
}

bool store_commit(struct store *store, enum store_quota quota, struct error *err)
{
    if (!store->change_count)
        return true;
    bool changes_runs = false;
    for (size_t i = 0; i < store->change_count && !changes_runs; i++)
        changes_runs = store->changes[i].type != CHANGE_METADATA;
    uint64_t revision = store->revision + changes_runs;

    size_t evicted = 0;
    if ((store->bytes_added && !evict_to_fit(store, quota, &evicted, err)) ||
        !write_journal(store, revision, err))
        return store_rollback(store);

    store->revision = revision;
    store->evictions += evicted;
    for (size_t i = 0; i < store->change_count; i++)
        keep(store, &store->changes[i]);
    forget_changes(store);
    if (changes_runs && store->on_change)
        store->on_change(store->on_change_context);
    return true;
}

static void copy_list(struct run_list *list, size_t more, struct arena *arena)
{
    struct run **items = arena_array(arena, list->count + more, sizeof *items);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    list->items = items;
    list->capacity = list->count + more;
}

const struct store *store_overlay(const struct store *store, const struct store *extra,
                                  struct arena *arena)
{
    struct store *view = arena_alloc(arena, sizeof *view);
    *view = *store;
    view->revision += extra->revision;
    copy_list(&view->by_id, extra->by_id.count, arena);
    copy_list(&view->by_age, extra->by_id.count, arena);
    for (size_t i = 0; i < extra->by_id.count; i++) {
        struct run *run = extra->by_id.items[i];
        if (store_find(store, run->id) || !run_part(run, PART_RUN))
            continue;
        link_run(view, run);
        view->runs_in_status[run_part(run, PART_RUN)->status]++;
    }
    return view;
}
