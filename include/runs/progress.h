/* How far a run has come, how fast it goes, and a thinned series of each of its metrics. */
#pragma once

#include "rollcall/v1/roster.pb-c.h"

#include "runs/store.h"

typedef Rollcall__V1__ProgressReport ProgressReport;
typedef Rollcall__V1__ProgressReport__Metric MetricReport;

/* One in which nothing is given, with room for so many metrics. */
ProgressReport *progress_report_new(size_t metrics, struct arena *arena);
MetricReport *progress_add_metric(ProgressReport *report, const char *name, struct arena *arena);

/* Reads {step, total_steps, metrics} or Kubeflow Trainer's body. Strings stay in `body`. */
ProgressReport *progress_read(json_t *body, struct arena *arena, struct error *err);

/* Whether a report from another process is within the bounds that progress_read() keeps. */
bool progress_check(const ProgressReport *report, struct error *err);

/* Lays `later` over `earlier`, which may be NULL. Only metrics stamped after `since` are taken. */
ProgressReport *progress_merge(const ProgressReport *earlier, const ProgressReport *later,
                               uint64_t since, struct arena *arena);

/* A job is at the lowest step among its members. Either may be negative, for none. */
struct job_pace {
    int64_t lowest_step, slowest_rank;
};

/* Leaves its changes open for store_commit(). An empty report changes nothing. */
bool progress_apply(struct store *store, const struct run *run, const ProgressReport *report,
                    struct job_pace pace, uint64_t now, struct error *err);

#define NO_PACE ((struct job_pace){-1, -1})

void progress_to_json(struct buf *out, const Progress *progress);

/* {NAME: {time_ns: [...], step: [...], value: [...]}}, each ending with the latest sample. */
void progress_series_to_json(struct buf *out, const struct run *run);
