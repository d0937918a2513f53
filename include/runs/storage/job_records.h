/* The records that `rollcall run` keeps of its user's jobs, a file for each chief, in their home.
 */
#pragma once

#include <event2/event.h>

#include "diagnosis/messages.h"

typedef Rollcall__V1__JobRecord JobRecord;

struct job_recorder;

/* NULL if the user has no home, and the functions below take NULL too. It copies `record`. */
struct job_recorder *job_recorder_new(struct event_base *loop, const JobRecord *record);

/* Writes, off the loop, if this is news. */
/* Reads the records of this job from before it was requeued, and visits each attempt in turn. */
void job_recorder_recall(struct job_recorder *recorder,
                         void (*visit)(void *context, const Diagnosis *earlier), void *context);

void job_recorder_offer(struct job_recorder *recorder, const Diagnosis *diagnosis);

/* Waits a moment for the last to be written. */
void job_recorder_free(struct job_recorder *recorder);

struct job_records {
    JobRecord **items; /* oldest first */
    size_t count;
};

/* Those of the job with that name or Slurm id, or with NULL all. A damaged one is left out. */
struct job_records job_records_find(const char *name, struct arena *arena);

/* Whether its chief has written lately, and has not said that it is leaving. */
bool job_record_is_live(const JobRecord *record);
