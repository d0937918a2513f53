/* The SQLite file within a state directory. docs/storage.md describes its format. */
#pragma once

#include <sqlite3.h>

#include "runs/store.h"

enum { DATABASE_FORMAT_VERSION = 2 };

enum database_fault {
    FAULT_NONE,
    FAULT_DISK,    /* full or failing; may pass */
    FAULT_DAMAGED, /* will not pass */
    FAULT_NEWER,   /* written by a later release */
};

struct database;

/* Each function below fills `err` unless it returns FAULT_NONE. */

/* Makes the file if there is none. Close *opened afterwards, either way. */
enum database_fault database_open(const char *path, struct database **opened, struct error *err);

/* Unless `is_sound`, the files are left exactly as they are. */
void database_close(struct database *database, bool is_sound);

/* Fills an empty store, and `metadata` with name to text. On a fault the store stays empty. */
enum database_fault database_load(struct database *database, struct store *store, json_t *metadata,
                                  struct error *err);

/* Writes the store's open changes, all or none. */
enum database_fault database_write(struct database *database, const struct store *store,
                                   uint64_t revision, struct error *err);

/* Writes the whole store into a new database. */
enum database_fault database_fill(struct database *database, const struct store *store,
                                  json_t *metadata, struct error *err);

/* Finds out whether a write of some size would succeed now. */
enum database_fault database_try_write(struct database *database, struct error *err);
