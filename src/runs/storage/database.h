/*
 * The SQLite file within a state directory. Its format is SQLite's user_version. Format 1 has no
 * diagnoses, and format 2 no `points` and no origins. The tables:
 *
 * parts (slot, kind, bytes, revision, checksum) has one protobuf message a row, in the order of
 * creation. `kind` is 0 for a run, 1 an attempt, 2 HistoryEntry, 3 Progress, 4 MetricSeries,
 * 5 Supervision, 6 Diagnosis and 7 Origin. `checksum` is the 64-bit FNV-1a of `bytes`, plus `kind`
 * and `revision`. The state's revision is the highest in the database. Slot 0 holds no message,
 * only the revision of the last removal.
 *
 * points (key, slot, bytes, revision, checksum) has a MetricSeries of only the new points for each
 * change since a series was written whole, which it is once in 64. They are added in the order of
 * `revision`, and count only if that is above their series'. `key` is the place in that cycle
 * times 2^48, plus the series' slot.
 *
 * notes (name, text) has JSON under environment, follow, outcome, previous_outcome and roster, of
 * which the last three are Outcome and SavedRoster of roster.proto. It has plain text under pod,
 * job_uid, max-runs and max-state.
 */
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
