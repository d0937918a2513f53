/* A run's namespace and labels, and what a collector notes beside them. */
#pragma once

#include <jansson.h>

#include "runs/store.h"

bool origin_check(const Origin *origin, struct error *err);

/* Reads KEY=VALUE, or several with commas between. A key that comes again takes the new value. */
bool origin_add_labels(Origin *origin, const char *text, struct arena *arena, struct error *err);

/* The labels of `labelled` under that run and namespace, which may be NULL. */
Origin origin_for(const Origin *labelled, const char *run_id, const char *namespace);

bool run_is_pushed(const struct run *run);

/* Notes on a pushed run, which has just been aborted, that nothing more was heard of it. */
bool origin_note_silence(struct store *store, const struct run *run, uint64_t now,
                         struct error *err);

/* Adds those of the pod's labels that its user wrote, as far as there is room. */
void origin_add_pod_labels(Origin *origin, const json_t *labels, struct arena *arena);

/* Every run is of the team NULL. */
bool run_is_of_team(const struct run *run, const char *team);
