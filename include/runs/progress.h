/* How far a run has come, how fast it goes, and a thinned series of each of its metrics. */
#pragma once

#include "runs/store.h"

struct metric_report {
    const char *name;
    double value;
    const char *text; /* instead of a value, if it is no number */
};

/* A negative number is one that was not given. */
struct progress_report {
    int64_t step, total_steps;
    int64_t slowest_rank;
    bool has_lowest_step; /* among the members; the run is then at that step instead */
    int64_t lowest_step;
    double percent, seconds_left;
    struct metric_report *metrics;
    size_t metric_count;
};

/* Takes out of Kubeflow Trainer's body the keys that progress_read() ignores. */
void progress_drop_ignored(json_t *body);

/* Reads {step, total_steps, metrics} or Kubeflow Trainer's body. Strings stay in `body`. */
bool progress_read(json_t *body, struct arena *arena, struct progress_report *report,
                   struct error *err);

/* Leaves its changes open for store_commit(). An empty report changes nothing. */
bool progress_apply(struct store *store, const struct run *run,
                    const struct progress_report *report, uint64_t now, struct error *err);

void progress_to_json(struct buf *out, const Progress *progress);

/* {NAME: {time_ns: [...], step: [...], value: [...]}}, each ending with the latest sample. */
void progress_series_to_json(struct buf *out, const struct run *run);
