/* Who holds up a world in which nothing has failed. It goes by what the observers saw. */
#pragma once

#include "base/buf.h"
#include "subjects.h"

/* Each fills in the state, the groups and the summary if it finds what it looks for. */
bool find_stall(struct subjects world, uint64_t now, Diagnosis *diagnosis, struct buf *summary);

/* `latest` is the verdict before this one, or NULL. */
bool find_straggler(struct subjects world, const Diagnosis *latest, Diagnosis *diagnosis,
                    struct buf *summary);
