/* Snapshots and Ray's export logs, merged into the store. Changes stay open for store_commit(). */
#pragma once

#include "runs/store.h"

struct import {
    struct store *store;
    uint64_t now;
    bool is_followed; /* marks the runs, so that they end with their Ray session */

    size_t runs, attempts; /* records read */
    size_t skipped_fields, evicted_runs;
    struct buf run_ids; /* of each record, end to end */
};

#define AUTO_IMPORT __attribute__((cleanup(import_free)))

void import_free(struct import *import);

void import_note_run(struct import *import, const char *id);

/* An import counts as a write to its runs, once it is certain to stand. */
void import_reset_leases(const struct import *import);

/* A snapshot as protobuf or JSON, or an export log, told apart by content. */
bool import_any(struct import *import, const char *bytes, size_t size, struct error *err);

/* One line of an export log, without its newline. A blank one is fine. */
bool import_log_line(struct import *import, const char *line, size_t size, struct error *err);
