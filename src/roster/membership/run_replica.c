#include "run_replica.h"

#include "runs/history.h"

/* One of a snapshot's lists. */
struct list {
    size_t *count;
    void ***items;
};

static struct list list_of(Snapshot *snapshot, enum part_kind kind)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(OUR_TYPE(snapshot), PART_FIELD_OFFSET + kind);
    return (struct list){(size_t *)((char *)snapshot + field->quantifier_offset),
                         (void ***)((char *)snapshot + field->offset)};
}

void run_replica_init(struct run_replica *replica, const struct store *limits_of,
                      uint64_t first_revision)
{
    *replica = (struct run_replica){0};
    store_init(&replica->store, 1, limits_of->max_charged_bytes);
    replica->store.revision = first_revision;
}

void run_replica_free(struct run_replica *replica)
{
    store_free(&replica->store);
}

void run_replica_ask(struct run_replica *replica, CheckIn *check_in, enum run_detail detail)
{
    check_in->run_revisions = replica->revisions;
    check_in->n_run_revisions = detail;
}

static bool take_list(struct run_replica *replica, Snapshot *changes, enum part_kind kind)
{
    struct list list = list_of(changes, kind);
    struct error ignored;
    for (size_t i = 0; i < *list.count; i++)
        if (!(kind == PART_HISTORY
                  ? history_merge(&replica->store, (*list.items)[i], &ignored)
                  : store_put(&replica->store, (*list.items)[i], &ignored) != NULL))
            return false;
    return true;
}

void run_replica_take(struct run_replica *replica, const CheckInReply *reply,
                      enum run_detail detail)
{
    struct store *store = &replica->store;
    struct error ignored;
    if (reply->chief != replica->chief_instance) {
        replica->chief_instance = reply->chief;
        memset(replica->revisions, 0, sizeof replica->revisions);
        if (store->by_id.count)
            store_remove(store, store->by_id.items[0]);
        store_commit(store, QUOTA_IMPORT, &ignored);
    }
    for (enum part_kind kind = 0; reply->run && kind < (enum part_kind)detail; kind++) {
        if (reply->run->revision <= replica->revisions[kind])
            continue;
        /* What does not fit is not asked for again. */
        replica->revisions[kind] = reply->run->revision;
        if (take_list(replica, reply->run, kind))
            store_commit(store, QUOTA_IMPORT, &ignored);
        else
            store_rollback(store);
    }
}

bool run_replica_has_update(const struct run *run, const CheckIn *check_in)
{
    return run && check_in->n_run_revisions >= RUN_SUMMARY &&
           (run->parts[PART_RUN].changed > check_in->run_revisions[PART_RUN] ||
            run->parts[PART_ATTEMPT].changed > check_in->run_revisions[PART_ATTEMPT]);
}

Snapshot *run_replica_changes(const struct store *store, const struct run *run,
                              const CheckIn *check_in, bool is_of_this_chief, struct arena *arena)
{
    Snapshot *changes = message_new(OUR_TYPE(snapshot), arena);
    changes->revision = store->revision;
    bool has_changed = false;
    for (size_t kind = 0; run && kind < check_in->n_run_revisions && kind < RUN_WHOLE; kind++) {
        const struct part_list *parts = &run->parts[kind];
        uint64_t known = is_of_this_chief ? check_in->run_revisions[kind] : 0;
        if (known && parts->changed <= known)
            continue;
        has_changed = true;
        struct list list = list_of(changes, (enum part_kind)kind);
        *list.items = arena_array(arena, parts->count, sizeof(void *));
        for (size_t i = 0; i < parts->count; i++)
            if (!known || parts->items[i]->revision > known)
                (*list.items)[(*list.count)++] = part_unpack(parts->items[i], arena);
    }
    return has_changed ? changes : NULL;
}
