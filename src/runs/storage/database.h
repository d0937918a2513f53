/* The SQLite file within a state directory. docs/storage.md describes its format. */
#pragma once

#include <sqlite3.h>

#include "runs/store.h"

enum { DATABASE_FORMAT_VERSION = 3 };

enum database_fault {
    FAULT_NONE,
    FAULT_DISK,    /* full or failing; may pass */
    FAULT_DAMAGED, /* will not pass */
    FAULT_FOREIGN, /* not ours to use: a later release wrote it, or another process has it */
};

struct database;

/* Each function below fills `err` unless it returns FAULT_NONE. */

/*
 * Makes the file if there is none, and fills `metadata` with name to text. Close *opened
 * afterwards, either way.
 */
enum database_fault database_open(const char *path, struct database **opened, json_t *metadata,
                                  struct error *err);

/* Unless `is_sound`, the files are left exactly as they are. */
void database_close(struct database *database, bool is_sound);

/* Fills and seals an empty fork. */
enum database_fault database_load(struct database *database, struct store *fork, struct error *err);

/* Writes the metadata and then the changes, all or none, and waits until they are on the disk. */
enum database_fault database_write(struct database *database, const struct change *changes,
                                   size_t count, json_t *metadata, struct error *err);

/* Writes the whole store into a new database. */
enum database_fault database_fill(struct database *database, const struct store *store,
                                  json_t *metadata, struct error *err);

/* Copies into a new database each row of the damaged one at `path` that is whole, and counts them.
 */
enum database_fault database_salvage(struct database *database, const char *path, size_t *count,
                                     struct error *err);

/* Finds out whether a write of some size would succeed now. */
enum database_fault database_try_write(struct database *database, struct error *err);
