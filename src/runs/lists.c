#include "lists.h"

#include <stdlib.h>

/* Terms share these, so whoever reads one still checks each run. */
enum { INDEX_BUCKETS = 1024 };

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

void part_list_insert(struct part_list *list, size_t index, struct part *part)
{
    list->items = open_gap(list->items, &list->count, &list->capacity, index);
    list->items[index] = part;
}

void part_list_remove(struct part_list *list, size_t index)
{
    close_gap(list->items, &list->count, index);
}

size_t run_list_place(const struct run_list *list, uint64_t start_ns, const char *id)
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

void run_list_add(struct run_list *list, struct run *run)
{
    size_t index = run_list_place(list, run->start_ns, run->id);
    list->items = open_gap(list->items, &list->count, &list->capacity, index);
    list->items[index] = run;
}

void run_list_remove(struct run_list *list, const struct run *run)
{
    close_gap(list->items, &list->count, run_list_place(list, run->start_ns, run->id));
}

static const enum part_kind kinds_with_terms[] = {PART_RUN, PART_ORIGIN};

static void update_index(struct store *store, struct run *run, bool adds)
{
    if (!store->index)
        store->index = xcalloc(INDEX_BUCKETS, sizeof *store->index);
    for (size_t i = 0; i < COUNT_OF(kinds_with_terms); i++) {
        const struct part *part = run_part(run, kinds_with_terms[i]);
        for (size_t j = 0; part && j < part->term_count; j++) {
            struct run_list *bucket = &store->index[part_term(part, j) % INDEX_BUCKETS];
            bucket->is_by_age = true;
            if (adds)
                run_list_add(bucket, run);
            else
                run_list_remove(bucket, run);
        }
    }
}

void index_add(struct store *store, struct run *run)
{
    update_index(store, run, true);
}

void index_remove(struct store *store, struct run *run)
{
    update_index(store, run, false);
}

void index_free(struct store *store)
{
    for (size_t i = 0; store->index && i < INDEX_BUCKETS; i++)
        free(store->index[i].items);
    free(store->index);
}

const struct run_list *store_runs_near_term(const struct store *store, uint64_t term)
{
    return store->index ? &store->index[term % INDEX_BUCKETS] : &store->by_age;
}

bool run_has_term(const struct run *run, uint64_t term)
{
    for (size_t i = 0; i < COUNT_OF(kinds_with_terms); i++) {
        const struct part *part = run_part(run, kinds_with_terms[i]);
        for (size_t j = 0; part && j < part->term_count; j++)
            if (part_term(part, j) == term)
                return true;
    }
    return false;
}
