/* What an attempt's record says of the job's processes, from the members' evidence. */
#pragma once

#include "roster/chief.h"

/* One for each member, which is all that is known as an attempt begins. */
Worker **workers_of_members(const struct chief *chief, Resources *resources, struct arena *arena);

/* Lists the training processes themselves, where evidence has told of them. */
void workers_revise(AttemptRecord *attempt, const struct chief *chief, struct arena *arena);

/* Adds the frameworks that the processes have loaded. Returns whether that changed anything. */
bool workers_revise_versions(RunRecord *run, const struct chief *chief, struct arena *arena);
