/* Keeping evidence that came from another process. */
#pragma once

#include "diagnosis/kinds.h"

enum { MAX_FINDINGS = 256, MAX_PROCESSES_LISTED = 256, MAX_FINDINGS_WITH_OUTPUT = 8 };

/* Cuts it down to our bounds, and clears the fields that are not a member's to fill in. */
void evidence_trim(Evidence *evidence);

/* Leaves each finding only one line, and each process that waits only where it does. */
void evidence_drop_output(Evidence *evidence);

/* Moves its times from the sender's clock to ours, by taking it to have been sent just now. */
void evidence_take_time(Evidence *evidence, uint64_t now);

/* Whether each of its errors, if it has any, is a lost peer, a timeout or a stop from outside. */
bool evidence_is_only_a_victims(const Evidence *evidence);

/* Whether its processes are a launcher's ranks. Otherwise its one process ends as the member does.
 */
bool evidence_has_launched_ranks(const Evidence *evidence);

/* The first goes by the framework's bookkeeping, and the second by the stack too. */
bool sample_waits_in_a_group(const Sample *sample);
bool sample_is_waiting(const Sample *sample);
