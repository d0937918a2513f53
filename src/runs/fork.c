#include "runs/fork.h"

#include <stdlib.h>

#include "changes.h"
#include "lists.h"

static void *copy_of(const void *items, size_t count)
{
    return count ? memcpy(xreallocarray(NULL, count, sizeof(void *)), items, count * sizeof(void *))
                 : NULL;
}

static struct run *copy_run(const struct run *run)
{
    size_t size = sizeof *run + strlen(run->id) + 1;
    struct run *copy = memcpy(xmalloc(size), run, size);
    for (struct part_list *list = copy->parts; list < copy->parts + PART_KINDS; list++) {
        list->items = copy_of(list->items, list->count);
        list->capacity = list->count;
    }
    return copy;
}

static void copy_contents(struct store *to, const struct store *from)
{
    to->by_id = from->by_id;
    to->by_age = from->by_age;
    to->index = from->index;
    to->terms_changed = from->terms_changed;
    to->charged_bytes = from->charged_bytes;
    memcpy(to->runs_in_status, from->runs_in_status, sizeof to->runs_in_status);
    memcpy(to->changed, from->changed, sizeof to->changed);
    to->revision = to->confirmed_revision = from->revision;
    to->evictions = from->evictions;
    to->last_slot = from->last_slot;
}

struct store *fork_new(struct store *store)
{
    struct store *fork = xmalloc(sizeof *fork);
    store_init(fork, store->max_runs, store->max_charged_bytes);
    fork->is_fork = true;
    fork->followed_lease = store->followed_lease;
    copy_contents(fork, store);
    fork->index = NULL;
    struct run_list *by_id = &fork->by_id, *by_age = &fork->by_age;
    by_id->items = copy_of(by_id->items, by_id->capacity = by_id->count);
    by_age->items = copy_of(by_age->items, by_age->capacity = by_age->count);
    for (size_t i = 0; i < by_id->count; i++)
        by_id->items[i] = store->by_id.items[i]->latest_copy = copy_run(store->by_id.items[i]);
    for (size_t i = 0; i < by_age->count; i++)
        by_age->items[i] = by_age->items[i]->latest_copy;
    store->forks++;
    return fork;
}

void fork_overlay(struct store *fork, const struct store *extra)
{
    fork->revision += extra->revision;
    struct error ignored;
    for (size_t i = 0; i < extra->by_id.count; i++) {
        const struct run *run = extra->by_id.items[i];
        if (store_find(fork, run->id) || !run_part(run, PART_RUN))
            continue;
        for (const struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
            for (size_t j = 0; j < list->count; j++)
                store_put_part(fork, run->id, part_copy(list->items[j]), &ignored);
    }
}

void fork_seal(struct store *fork)
{
    store_number_changes(fork);
    for (size_t i = 0; i < fork->change_count; i++)
        store_stamp(fork, &fork->changes[i]);
    for (size_t i = 0; i < fork->by_age.count; i++)
        index_add(fork, fork->by_age.items[i]);
}

void fork_adopt(struct store *store, struct store *fork)
{
    const struct store old = *store;
    copy_contents(store, fork);
    copy_contents(fork, &old);
    fork->is_adopted = true;
    if (store->revision != old.revision && store->on_change)
        store->on_change(store->on_change_context);
}

void fork_free(struct store *fork)
{
    for (size_t i = 0; i < fork->change_count; i++) {
        const struct change *change = &fork->changes[i];
        part_free(fork->is_adopted ? change->before : change->after);
        if (change->type == CHANGE_RUN_REMOVED)
            run_free_shell(change->run);
    }
    for (size_t i = 0; i < fork->by_id.count; i++)
        run_free_shell(fork->by_id.items[i]);
    index_free(fork);
    free(fork->by_id.items);
    free(fork->by_age.items);
    free(fork->changes);
    free(fork);
}

void fork_note_freed(struct store *store)
{
    if (--store->forks)
        return;
    for (size_t i = 0; i < store->retired.count; i++)
        part_free(store->retired.items[i]);
    free(store->retired.items);
    store->retired = (struct part_list){0};
}
