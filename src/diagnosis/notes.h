/* What is worth knowing about a job, and is no verdict on it. */
#pragma once

#include "base/buf.h"
#include "groups.h"

/* Does nothing for an empty set, or past a few notes. */
void note_add(Diagnosis *diagnosis, Rollcall__V1__Note__Kind kind, struct subjects about,
              const char *words);

/* The verb follows the group's name, and may be empty. */
void note_add_about(Diagnosis *diagnosis, Rollcall__V1__Note__Kind kind, const Group *group,
                    const char *verb, const char *words, struct arena *arena);

/* Those on how the job is set up, which hold whatever its state. */
void notes_add_lasting(Diagnosis *diagnosis, const struct inquiry *inquiry,
                       struct subjects subjects);

/* Each as a sentence, after a space. */
void notes_add_to_summary(struct buf *summary, const Diagnosis *diagnosis);

/* Of each kind that tells of something which has passed, the last is kept for the attempt. */
void notes_keep_past(Diagnosis *diagnosis, const Diagnosis *latest, struct arena *arena);
