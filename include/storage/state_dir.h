/* The record behind the store: each change is written here before it is kept. */
#pragma once

#include "loop/timer.h"
#include "runs/store.h"

struct state_dir;

/*
 * Locks the directory, loads the store from it, and becomes the store's journal. Fails only if the
 * directory is unusable, taken or newer: a damaged file is set aside, and a bad disk waited out.
 * `on_recovery` is called whenever writing becomes possible again.
 */
struct state_dir *state_dir_open(struct event_base *loop, const char *path, struct store *store,
                                 void (*on_recovery)(void *), void *context, struct error *err);

/* These take NULL too, for a sidecar without a state directory. */
void state_dir_close(struct state_dir *dir);

/* What store_set_metadata() last kept under that name, or NULL. */
const char *state_dir_metadata(const struct state_dir *dir, const char *name);

/* Why writes are failing, or NULL if they are not. */
const char *state_dir_problem(const struct state_dir *dir);

/* How many damaged files the directory holds, under other names. */
size_t state_dir_damaged_files(const struct state_dir *dir);

/* Fails while there is stored state that could not be loaded, so that memory is not all of it. */
bool state_dir_check_loaded(const struct state_dir *dir, struct error *err);
