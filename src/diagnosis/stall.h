/* Who holds up a job in which nothing has failed. It goes by what the observers saw. */
#pragma once

#include "base/buf.h"
#include "subjects.h"

/* Each fills in the state, the groups and the summary if it finds what it looks for. */
bool find_stall(struct subjects subjects, Diagnosis *diagnosis, struct buf *summary,
                struct arena *arena);

/* `latest` is the verdict before this one, or NULL. */
bool find_straggler(struct subjects subjects, const Diagnosis *latest, Diagnosis *diagnosis,
                    struct buf *summary, struct arena *arena);

/* Whether it is a process that is alive and has an observer. */
bool subject_is_watched(const struct subject *subject, const struct subject *unused);

/* Whether it may be at work, and we cannot see how. */
bool subject_is_unwatched(const struct subject *subject, const struct subject *unused);
