/*
 * What a membership keeps in the state directory beside the runs: the posted environment, the
 * workload's outcome and the chief's roster. A volume can outlive its pod and its job, so each is
 * taken up only by the pod and the execution that wrote it.
 */
#pragma once

#include "internal.h"
#include "roster/chief.h"

/*
 * Restores the environment and the outcome. A sidecar that is a chief only by that environment may
 * just have been pointed at a dead job's directory, so it stays dormant until it hears of the job.
 */
void saved_state_restore(struct membership *membership);

void saved_state_restore_chief(const struct membership *membership, struct chief *chief);

/* Aborts the live run of the saved roster's job, unless that is `kept_id`, which may be NULL. */
void saved_state_abort_orphan(struct membership *membership, const char *kept_id);

/* These join the store's open changes. */

/* Work begins with this environment, so any outcome is void. */
void saved_state_set_environment(struct membership *membership, const json_t *env);
void saved_state_set_outcome(struct membership *membership, const struct workload *ended);
void saved_state_set_roster(struct membership *membership, const struct chief *chief);
