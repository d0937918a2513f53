/*
 * Every run, in memory. Changes take effect at once and are remembered until store_commit()
 * hands them to the journal, or store_rollback() undoes them. One thread owns the store and does
 * one or the other within a turn of its loop, so no reader sees a change that is later undone.
 */
#pragma once

#include "runs/part.h"

enum { RUN_STATUSES = RUN_STATUS(ABORTED) + 1 };

struct part_list {
    struct part **items;
    size_t count, capacity;
    uint64_t changed; /* the revision */
};

struct run {
    struct part_list parts[PART_KINDS];
    uint64_t start_ns;  /* of its record, which places it in the store's order */
    uint64_t lease_due; /* on the steady clock; 0 until the lease is first renewed */
    char id[];
};

struct run_list {
    struct run **items;
    size_t count, capacity;
    bool is_by_age; /* then by id */
};

struct change {
    enum { CHANGE_PART, CHANGE_RUN_ADDED, CHANGE_RUN_REMOVED, CHANGE_METADATA } type;
    struct run *run;
    size_t index;
    struct part *before, *after; /* either may be NULL */
    const char *metadata_key;
    char *metadata_text;
};

struct store {
    size_t max_runs, max_charged_bytes;
    uint64_t followed_lease; /* for followed runs that have no lease of their own; 0 is none */

    struct run_list by_id;
    struct run_list by_age; /* oldest first */
    size_t charged_bytes;
    size_t runs_in_status[RUN_STATUSES];
    uint64_t revision;
    uint64_t changed[PART_KINDS]; /* the revision at which a part of that kind last changed */
    uint64_t evictions, journal_failures;
    int64_t last_slot;

    struct change *changes;
    size_t change_count, change_capacity;
    size_t bytes_added; /* by the open changes, with no credit for what they replaced */

    /* Makes the open changes durable, or fails and has stored none of them. */
    bool (*journal)(void *context, const struct store *store, uint64_t revision, struct error *err);
    void *journal_context;
    void (*on_change)(void *context);
    void *on_change_context;
};

void store_init(struct store *store, size_t max_runs, size_t max_charged_bytes);
void store_free(struct store *store);

/* A run may have no record yet, if one of its attempts came first. */
struct run *store_find(const struct store *store, const char *id);

/* Fails with ERR_NOT_FOUND unless the run has a record. */
struct run *store_get(const struct store *store, const char *id, struct error *err);

/* A view for reading, in `arena`: the store, and those runs of `extra` whose ids it lacks. */
const struct store *store_overlay(const struct store *store, const struct store *extra,
                                  struct arena *arena);

/* How many runs come before this place in by_age. */
size_t store_count_older(const struct store *store, uint64_t start_ns, const char *id);

/* The run's only part of that kind, or NULL. */
struct part *run_part(const struct run *run, enum part_kind kind);
struct part *run_find_part(const struct run *run, enum part_kind kind, const char *key);
struct part *run_latest_diagnosis(const struct run *run);

/*
 * Stores the message in the run that it names. It replaces its namesake, but a history entry is
 * added by its time, and may push out the oldest. Returns the part: the old one, if equal.
 */
struct part *store_put(struct store *store, void *message, struct error *err);

void store_remove(struct store *store, struct run *run);

/* Has the journal keep `text` (NULL to forget it) with the open changes. `name` must be static. */
void store_set_metadata(struct store *store, const char *name, const char *text);

enum store_quota {
    QUOTA_ORDINARY,
    QUOTA_RESERVE, /* may use the last of the quota, so that a full store can still end a run */
    QUOTA_IMPORT,  /* that, and retention may evict the very runs being written */
};

/* Applies retention and writes the journal. If either fails, the open changes are rolled back. */
bool store_commit(struct store *store, enum store_quota quota, struct error *err);

/* Undoes the open changes. Returns false, for a failing caller to return. */
bool store_rollback(struct store *store);
