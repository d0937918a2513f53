/*
 * Imports and exports that would hold up the event loop. Each works on a fork of the store, on a
 * thread that starts with the first of them.
 */
#pragma once

#include "runs/import.h"
#include "runs/storage/state_dir.h"

struct transfers;

/* `dir` may be NULL. `on_change` is called when a transfer has ended. */
struct transfers *transfers_new(struct event_base *loop, struct store *store, struct state_dir *dir,
                                void (*on_change)(void *), void *context);

/* Blocks until they have ended, or wait for a disk that hangs. */
void transfers_finish(struct transfers *transfers);

/* After transfers_finish(), and state_dir_close() has succeeded. */
void transfers_free(struct transfers *transfers);

/* `err` is NULL if it stands, and is on the disk. */
typedef void import_callback(void *context, const struct import *import, const struct error *err);

/* Takes the body. The store must not be locked; it is from now until `done` is called. */
void transfers_import(struct transfers *transfers, struct buf *body, import_callback *done,
                      void *context);

typedef void export_renderer(struct buf *out, const struct store *store, uint64_t now);

/* Exports the store as it is now, with `extra` (or NULL) laid over it. `done` may take the bytes.
 */
void transfers_export(struct transfers *transfers, const struct store *extra,
                      export_renderer *render, void (*done)(void *context, struct buf *bytes),
                      void *context);
