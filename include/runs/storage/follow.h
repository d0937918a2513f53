/* Mirrors a live Ray export log into the store. */
#pragma once

#include "io/loop/timer.h"
#include "runs/storage/lease_timer.h"
#include "runs/storage/state_dir.h"
#include "runs/store.h"

struct follow_counts {
    uint64_t lines, bad_lines, skipped_fields;
};

struct follower;

/* `dir` keeps the position in the log, and may be NULL. */
struct follower *follower_new(struct event_base *loop, const char *path, struct store *store,
                              struct lease_timer *leases, struct state_dir *dir);

/* Reads what has been written since the last look, within reason, and frees the follower. */
void follower_finish(struct follower *follower);

const struct follow_counts *follower_counts(const struct follower *follower);
