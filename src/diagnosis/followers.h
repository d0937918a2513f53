/*
 * Programs word their errors as they like, so a rank is shown to have merely followed another by
 * what it was doing: it had issued a collective that a peer never did, or it was waiting.
 */
#pragma once

#include "selection.h"

/* Whether some rank that has exited had issued a collective that another never did. */
bool is_collective_broken(struct subjects all);

/* Makes victims of those that followed, and marks those that they followed. */
void mark_followers(struct subjects all, const Diagnosis *stall);

/* Those of the subjects that an earlier verdict's group stood for. */
struct subjects subjects_in_group(struct subjects subjects, const Group *group);

/* Whether the stall has a cause, and that has not been seen to move since. */
bool stall_stands(struct subjects subjects, const Diagnosis *stall);

/* A kernel that waits for a peer gives up by trapping, which its process sees as its own error. */
void mark_trapped(struct subjects all);
