/* `rollcall status`: a sidecar's answers as text for a terminal. */
#pragma once

#include "base/text.h"
#include "io/net/remote.h"
#include "runs/storage/job_records.h"

/* The query of GET /v1/runs. NULL, an empty list and a negative limit are left out of it. */
struct run_filters {
    const char *name, *namespace, *search, *node, *kind, *state, *since;
    struct text_list statuses, labels;
    long limit;
};

struct status_request {
    const char *run_id; /* NULL for the list */
    struct run_filters filters;
    bool keeps_watching;
    bool ends_with_job; /* a sidecar that has gone is not waited for */
    const char *footer; /* may be NULL */
};

bool run_filters_are_set(const struct run_filters *filters);

/* Prints one run; or else the task, the roster and the runs; or a collector's jobs and machines. */
bool status_show(struct remote *remote, const struct status_request *request, struct error *err);

/* Shows the job as its chief has it now. `config` gives the token, if the job was given one. */
bool status_show_job(const JobRecord *record, struct remote_config config,
                     const struct status_request *request, struct error *err);

/* A line for each of the newest; and the diagnosis of each of their attempts. */
void status_write_records(struct buf *out, struct job_records records, long limit);
void status_write_attempts(struct buf *out, struct job_records records);
