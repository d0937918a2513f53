#include "runs/store.h"

#include <stdlib.h>

#include "base/limits.h"
#include "changes.h"
#include "lists.h"

static void link_run(struct store *store, struct run *run)
{
    run_list_add(&store->by_id, run);
    run_list_add(&store->by_age, run);
}

static void unlink_run(struct store *store, const struct run *run)
{
    run_list_remove(&store->by_id, run);
    run_list_remove(&store->by_age, run);
}

void run_free_shell(struct run *run)
{
    for (struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
        free(list->items);
    free(run);
}

static void free_run(struct run *run)
{
    for (struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
        for (size_t i = 0; i < list->count; i++)
            part_free(list->items[i]);
    run_free_shell(run);
}

static void note_record(struct store *store, struct run *run, const struct part *before,
                        const struct part *after)
{
    if (before)
        store->runs_in_status[before->status]--;
    if (after)
        store->runs_in_status[after->status]++;
    if (after && after->time_ns != run->start_ns) {
        run_list_remove(&store->by_age, run);
        run->start_ns = after->time_ns;
        run_list_add(&store->by_age, run);
    }
}

/* Its own inverse, with `before` and `after` exchanged. */
static void swap_part(struct store *store, struct run *run, size_t index, struct part *before,
                      struct part *after)
{
    const struct part *either = after ? after : before;
    struct part_list *list = &run->parts[either->kind];
    bool is_indexed = either->term_count && !store->is_fork;
    if (is_indexed)
        index_remove(store, run);
    if (before && after)
        list->items[index] = after;
    else if (after)
        part_list_insert(list, index, after);
    else
        part_list_remove(list, index);
    size_t growth = (after ? after->charged_bytes : 0) - (before ? before->charged_bytes : 0);
    store->charged_bytes += growth;
    run->charged_bytes += growth;
    if (either->kind == PART_RUN)
        note_record(store, run, before, after);
    if (either->kind == PART_ORIGIN)
        run->namespace_term = after ? part_term(after, 0) : 0;
    if (is_indexed)
        index_add(store, run);
}

void store_apply(struct store *store, const struct change *change)
{
    if (change->type == CHANGE_PART)
        swap_part(store, change->run, change->index, change->before, change->after);
    else if (change->type == CHANGE_RUN_ADDED)
        link_run(store, change->run);
    else if (change->type == CHANGE_RUN_REMOVED)
        unlink_run(store, change->run);
}

void store_undo(struct store *store, const struct change *change)
{
    if (change->type == CHANGE_PART)
        swap_part(store, change->run, change->index, change->after, change->before);
    else if (change->type == CHANGE_RUN_ADDED)
        unlink_run(store, change->run);
    else if (change->type == CHANGE_RUN_REMOVED)
        link_run(store, change->run);
}

static void make_change(struct store *store, struct change change)
{
    store_apply(store, &change);
    store_remember(store, change);
}

static void change_part(struct store *store, struct run *run, size_t index, struct part *before,
                        struct part *after)
{
    if (after)
        after->put_by = store->change_count;
    make_change(
        store,
        (struct change){
            .type = CHANGE_PART, .run = run, .index = index, .before = before, .after = after});
}

/* A log tells of one record many times over, and only the last version need be held. */
static void supersede(struct store *store, struct run *run, size_t index, struct part *before,
                      struct part *after)
{
    swap_part(store, run, index, before, after);
    after->put_by = before->put_by;
    store->changes[after->put_by].after = after;
    store->bytes_added -= before->charged_bytes;
    part_free(before);
}

void store_init(struct store *store, size_t max_runs, size_t max_charged_bytes)
{
    *store = (struct store){
        .max_runs = max_runs, .max_charged_bytes = max_charged_bytes, .by_age.is_by_age = true};
}

void store_free(struct store *store)
{
    store_discard(store, 0);
    for (size_t i = 0; i < store->by_id.count; i++)
        free_run(store->by_id.items[i]);
    index_free(store);
    free(store->by_id.items);
    free(store->by_age.items);
    free(store->changes);
}

struct run *store_find(const struct store *store, const char *id)
{
    size_t index = run_list_place(&store->by_id, 0, id);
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
    make_change(store, (struct change){.type = CHANGE_RUN_ADDED, .run = run});
    return run;
}

bool store_fail_as_full(const struct store *store, struct error *err)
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
           store_fail_as_full(store, err);
}

struct part *store_put_part(struct store *store, const char *id, struct part *part,
                            struct error *err)
{
    struct run *run = find_or_add(store, id, part->time_ns);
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
    if (store->is_fork && before && before->revision == part->revision)
        supersede(store, run, index, before, part);
    else
        change_part(store, run, index, before, part);
    if (part->kind == PART_HISTORY && list->count > MAX_HISTORY_ENTRIES)
        change_part(store, run, 0, list->items[0], NULL);
    return part;
}

struct part *store_put(struct store *store, void *message, struct error *err)
{
    struct part *part = part_new(message, err);
    return part ? store_put_part(store, part_run_id_of(message), part, err) : NULL;
}

struct part *store_put_appended(struct store *store, MetricSeries *series, size_t points,
                                struct error *err)
{
    const struct part *before =
        run_find_part(store_find(store, series->run_id), PART_SERIES, series->name);
    /* Within one revision, the journal could not tell which version came first. */
    uint32_t appends = before && before->revision <= store->revision ? before->appends + 1 : 0;
    struct part *part = store_put(store, series, err);
    if (part && part != before) {
        part->appends = appends;
        part->appended_points = appends ? (uint32_t)points : 0;
    }
    return part;
}

void store_remove(struct store *store, struct run *run)
{
    for (struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
        while (list->count)
            change_part(store, run, list->count - 1, list->items[list->count - 1], NULL);
    make_change(store, (struct change){.type = CHANGE_RUN_REMOVED, .run = run});
}

void store_set_metadata(struct store *store, const char *name, const char *text)
{
    make_change(store, (struct change){.type = CHANGE_METADATA,
                                       .metadata_key = name,
                                       .metadata_text = xstrdup(text)});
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
    view->index = NULL;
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
