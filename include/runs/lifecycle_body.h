/* The JSON bodies of the lifecycle routes. What they fill in lives in `arena` or in the body. */
#pragma once

#include "runs/lifecycle.h"

bool read_run_status_body(json_t *body, struct arena *arena, struct status_change *change,
                          struct error *err);

bool read_attempt_status_body(json_t *body, struct arena *arena, struct status_change *change,
                              struct error *err);

/* Leaves the id NULL if the body has none. */
bool read_attempt_body(json_t *body, struct arena *arena, struct attempt_plan *plan,
                       struct error *err);
