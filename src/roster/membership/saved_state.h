/*
 * What a membership keeps in the state directory beside the runs: the posted environment, the
 * workload's outcome and the chief's roster. A volume can outlive its pod and its job, so each is
 * taken up only by the pod and the execution that wrote it.
 */
#pragma once

#include "internal.h"
#include "roster/chief.h"

/*
 * Restores the environment and the outcome, once the directory is open, unless the workload has
 * reported newer ones by then. A sidecar that is a chief only by that environment may
 * just have been pointed at a dead job's directory, so it stays dormant until it hears of the job.
 */
void saved_state_restore(struct membership *membership);

void saved_state_restore_chief(const struct membership *membership, struct chief *chief);

/* Whether a chief that began before the directory opened would do better to begin again. */
bool saved_state_knows_more(const struct membership *membership, const struct chief *chief);

/* Aborts the live run of the saved roster's job, unless that is `kept_id`, which may be NULL. */
void saved_state_abort_orphan(struct membership *membership, const char *kept_id);

/* Both are stored as soon as the disk allows. A new environment voids any stored outcome. */
void saved_state_set_environment(struct membership *membership, const json_t *env);
void saved_state_set_outcome(struct membership *membership);

/* This joins the store's open changes. */
void saved_state_set_roster(struct membership *membership, const struct chief *chief);
