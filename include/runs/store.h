/*
 * Every run, in memory, owned by one thread. A change is *open* until store_commit() keeps it or
 * store_rollback() undoes it. With a journal, a commit is first *staged*: it stays undone, except
 * between store_begin() and store_end(), until the journal confirms it. So a writer builds on the
 * writes before it, and no reader sees a change that is later undone.
 */
#pragma once

#include "runs/part.h"

enum { RUN_STATUSES = RUN_STATUS(ABORTED) + 1 };

struct part_list {
    struct part **items;
    size_t count, capacity;
    uint64_t changed; /* the revision */
};

/* What a collector has been told of a run; see fleet/pusher.h. */
struct push_state {
    uint64_t target;                    /* a hash of the id and the source that it went under */
    uint64_t revision, series_revision; /* the store's, up to which the collector has its parts */
    uint64_t base_sequence;             /* 0 if the collector needs it whole */
    uint64_t pushed_at, series_pushed_at, refused_at;
};

/* The last that a webhook has been told of a run. */
struct told {
    uint32_t attempt;
    uint8_t event; /* see notify/message.h */
};

struct run {
    struct part_list parts[PART_KINDS];
    uint64_t start_ns;  /* of its record, which places it in the store's order */
    uint64_t lease_due; /* on the steady clock; 0 until the lease is first renewed */
    size_t charged_bytes;
    uint64_t namespace_term; /* 0 if it has no origin */
    struct push_state push;
    struct told told;
    struct run *latest_copy; /* only while fork_new() runs */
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
    uint64_t revision; /* the store's, after the commit that this is a part of */
    bool is_eviction;
};

/* Whether it takes a commit now. If so, it will call store_confirm() or store_discard() later. */
typedef bool store_journal(void *context, struct error *err);

struct store {
    size_t max_runs, max_charged_bytes;
    uint64_t followed_lease; /* for followed runs that have no lease of their own; 0 is none */

    struct run_list by_id;
    struct run_list by_age; /* oldest first */
    struct run_list *index; /* NULL if it has none */
    size_t charged_bytes;
    size_t runs_in_status[RUN_STATUSES];
    uint64_t revision;
    uint64_t changed[PART_KINDS]; /* the revision at which a part of that kind last changed */
    uint64_t terms_changed;       /* the revision at which any run's terms last changed */
    uint64_t evictions;
    int64_t last_slot;

    struct change *changes; /* the staged ones, and then the open ones */
    size_t change_count, change_capacity, staged_count;
    size_t bytes_added; /* by the open changes, with no credit for older parts that they replaced */
    size_t writers;     /* how many store_begin() calls have yet to end */
    uint64_t confirmed_revision;
    bool is_locked; /* while a fork is on its way to replace it; see runs/fork.h */

    /* Parts that have been replaced are not freed while a fork may read them. */
    size_t forks;
    struct part_list retired;
    bool is_fork, is_adopted;

    store_journal *journal;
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

/* How many of the list's runs sort before this one. */
size_t run_list_place(const struct run_list *list, uint64_t start_ns, const char *id);

/* By age, every run that has the term, among some that do not. A run may be there twice. */
const struct run_list *store_runs_near_term(const struct store *store, uint64_t term);
bool run_has_term(const struct run *run, uint64_t term);

/* The run's only part of that kind, or NULL. */
struct part *run_part(const struct run *run, enum part_kind kind);
struct part *run_find_part(const struct run *run, enum part_kind kind, const char *key);
struct part *run_latest_diagnosis(const struct run *run);

/*
 * Stores the message in the run that it names. It replaces the part with its key. A history entry
 * is added by its time, and may push out the oldest. Returns the part: the old one, if equal.
 */
struct part *store_put(struct store *store, void *message, struct error *err);

/* As store_put(), for a series that series_append() has given that many more points. */
struct part *store_put_appended(struct store *store, MetricSeries *series, size_t points,
                                struct error *err);

void store_remove(struct store *store, struct run *run);

/* Removes the run, and counts it as evicted. */
void store_evict(struct store *store, struct run *run);

/* Has the journal keep `text` (NULL to forget it) with the open changes. `name` must be static. */
void store_set_metadata(struct store *store, const char *name, const char *text);

enum store_quota {
    QUOTA_ORDINARY,
    QUOTA_RESERVE, /* may use the last of the quota, so that a full store can still end a run */
    QUOTA_SETTLED, /* evicts nothing and refuses nothing, as the caller has seen to that */
    QUOTA_IMPORT,  /* as QUOTA_RESERVE, and retention may evict the very runs being written */
};

/* The bytes that the store may hold after a write of that kind. */
size_t store_byte_limit(const struct store *store, enum store_quota quota);

/* Evicts and commits some of the runs that ended before then. Returns whether to call again. */
bool store_evict_older(struct store *store, uint64_t cutoff_ns);

bool run_is_live(const struct run *run);

/* Applies retention to the open changes, and counts the runs that it removes. */
bool store_evict_to_fit(struct store *store, enum store_quota quota, size_t *evicted,
                        struct error *err);

/* Applies retention, and keeps or stages the open changes. If that fails, they are rolled back. */
bool store_commit(struct store *store, enum store_quota quota, struct error *err);

/* Undoes the open changes. Returns false, for a failing caller to return. */
bool store_rollback(struct store *store);

/* These nest. Whoever writes, or reads in order to write, does so between them. */
struct store *store_begin(struct store *store);
void store_end(struct store *const *writing);

#define WRITING_TO(store_)                                                                         \
    UNUSED __attribute__((cleanup(store_end))) struct store *const writing = store_begin(store_)

/* For the journal: the first `count` staged changes are durable, and readers may see them. */
void store_confirm(struct store *store, size_t count);

/* For the journal: all staged changes but the first `kept` are lost. */
void store_discard(struct store *store, size_t kept);
