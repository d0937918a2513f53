/*
 * The store's journal. One thread does all that touches the disk, and writes the staged commits in
 * batches, one batch at a time. A disk that fails or hangs loses the commits that are waiting, and
 * has further ones refused, but a batch that is on its way is never given up on.
 */
#pragma once

#include <sys/queue.h>

#include "io/loop/timer.h"
#include "runs/store.h"

/* Metadata of such a name says nothing of the runs, and so outlasts damage to them. */
#define LIMIT_PREFIX "max-"

struct state_dir;

struct state_dir_callbacks {
    void (*on_change)(void *context);   /* whoever waits for the directory should look again */
    void (*on_recovery)(void *context); /* it has opened, has loaded, or can be written again */
    void *context;
};

/*
 * Locks the directory, loads the store from it, and becomes the store's journal. It waits only a
 * moment for that. Fails only if the directory is unusable, taken or newer: a damaged file is set
 * aside, and a bad disk waited out.
 */
struct state_dir *state_dir_open(struct event_base *loop, const char *path, struct store *store,
                                 struct state_dir_callbacks callbacks, struct error *err);

/* How the commits up to some moment fared. A zeroed one waits for nothing. */
struct receipt {
    bool is_pending, is_refused;
    struct error problem;
    void (*on_settled)(void *context); /* may be NULL */
    void *context;
    LIST_ENTRY(receipt) link;
};

void receipt_cancel(struct receipt *receipt);

/* Writes a sealed fork's changes, for the store to adopt it then. Nothing may be staged. */
void state_dir_write_fork(struct state_dir *dir, const struct store *fork, struct receipt *receipt);

/* Keeps `text` (NULL to forget it) for as long as it takes to store it. */
void state_dir_keep(struct state_dir *dir, const char *name, const char *text);

/* The rest take NULL too, for a sidecar without a state directory. */

/* Has the receipt cover all that is staged or kept. False if it is settled already, with no call.
 */
bool state_dir_await(struct state_dir *dir, struct receipt *receipt);

/* Blocks until all is written, or the disk is taken to hang. For a sidecar that is stopping. */
void state_dir_flush(struct state_dir *dir);

/* Returns false if the disk hangs. Its thread may then still read the store, so leave that be. */
bool state_dir_close(struct state_dir *dir);

/* What was last kept or committed under that name, or NULL. Known once the directory is open. */
const char *state_dir_metadata(const struct state_dir *dir, const char *name);
bool state_dir_is_open(const struct state_dir *dir);

/* Why writes are failing or hanging, or NULL if they are not. */
const struct error *state_dir_problem(const struct state_dir *dir);

/* Fails if the disk has refused the last write. One that merely hangs has refused nothing. */
bool state_dir_check_works(struct state_dir *dir, struct error *err);

/* Fails while there may be stored state that is not loaded, so that memory is not all of it. */
bool state_dir_check_loaded(const struct state_dir *dir, struct error *err);

/* Has the thread look whether the files are still there, unless it did just now. */
void state_dir_inspect(struct state_dir *dir);

struct state_dir_counts {
    uint64_t refused_writes, damaged_files, rewrites;
};

struct state_dir_counts state_dir_counts(const struct state_dir *dir);
