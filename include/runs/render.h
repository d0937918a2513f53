/* State as the routes answer it. A part is serialized once for each form; the rest is copying. */
#pragma once

#include "runs/store.h"

enum { SNAPSHOT_FORMAT_VERSION = 1 };

/* The fields of Snapshot that are no lists. */
enum {
    FORMAT_VERSION_FIELD = 1,
    REVISION_FIELD = 2,
    TAKEN_AT_FIELD = 3,
    RECORD_COUNT_FIELD = 100,
    PUSH_FIELD = 101
};

void render_part(struct buf *out, struct part *part, enum json_style style);

/* The record with its attempts and progress. */
void render_run(struct buf *out, const struct run *run);

/* `trouble` is one of its diagnoses, or NULL. */
void render_summary(struct buf *out, const struct run *run, struct part *trouble, bool is_public);

void render_history(struct buf *out, const struct run *run);

/* The progress with each metric's series. */
void render_progress(struct buf *out, const struct run *run);

/* The exports. Any thread may render a fork. */
void render_dashboard(struct buf *out, const struct store *store, uint64_t now);
void render_snapshot_proto(struct buf *out, const struct store *store, uint64_t now);
void render_snapshot_json(struct buf *out, const struct store *store, uint64_t now);
void render_export_log(struct buf *out, const struct store *store, uint64_t now);
void render_schema_2_export_log(struct buf *out, const struct store *store, uint64_t now);

/* How many times a part has been serialized. */
uint64_t render_count(void);
