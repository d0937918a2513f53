/* Tells a snapshot from other files, and reads its records one at a time, in little memory. */
#pragma once

#include "base/limits.h"
#include "runs/store.h"

enum { LARGEST_SNAPSHOT = 1025 * MIB };

struct file_kind {
    enum { FILE_TEXT, FILE_ENCODED, FILE_BINARY, FILE_PROTOBUF, FILE_JSON } type;
    const char *encoding, *decoder; /* of FILE_ENCODED: its name, and a command that undoes it */
};

/* Goes by the first bytes. FILE_PROTOBUF starts as the snapshots that we write do. */
struct file_kind file_kind_of(const char *bytes, size_t size);

/* Whether it is a JSON object with a format_version. */
bool snapshot_is_json(const char *bytes, size_t size);

/* Whether it is protobuf, a snapshot of a format that we read, and not cut short. */
bool snapshot_check(const char *bytes, size_t size, struct error *err);

struct snapshot_walk {
    unsigned kinds; /* a bit for each part_kind that is wanted */
    /* The message lasts until this returns. False ends the walk, with an error. */
    bool (*visit)(void *context, enum part_kind kind, void *message, struct error *err);
    void *context;
    size_t skipped_fields;
};

/* Reads a snapshot in protobuf or JSON. An error names the record. */
bool snapshot_walk(struct snapshot_walk *walk, const char *bytes, size_t size, struct error *err);
