/* Progress reports on their way to the job's run, merged into one body. A zeroed queue is empty. */
#pragma once

#include <jansson.h>

#include "runs/progress.h"

struct progress_queue {
    json_t *unsent;
    json_t *metric_names; /* every one that has been accepted */
};

void progress_queue_free(struct progress_queue *queue);

/*
 * Reads a progress body into `report`, and queues it. Fails if the run would then have too many
 * metrics, as far as this queue and `run` (which may be NULL) can tell.
 */
bool progress_queue_add(struct progress_queue *queue, json_t *body, const struct run *run,
                        struct progress_report *report, struct error *err);

/* The caller releases it. NULL if there is none. */
json_t *progress_queue_take(struct progress_queue *queue);

/* Takes back a body that did not arrive, under whatever has been reported since. */
void progress_queue_put_back(struct progress_queue *queue, json_t *body);

/* Lays the later of two progress bodies over the earlier, which may be NULL. */
void progress_bodies_merge(json_t **earlier, json_t *later);
