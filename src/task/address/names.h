/*
 * Miles's rules for the names of Helm releases, and of the objects in them. A release is
 * miles-run-RUN_ID-COMPONENT[-INSTANCE], and a pool's object is RELEASE-POOL, cut to fit a label.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { MAX_LABEL_LENGTH = 63, MAX_RUN_ID_LENGTH = 33 };

/* These errors say what was expected. The caller names the parameter. */
bool name_check_label(const char *name, size_t max_length, struct error *err);
bool name_check_domain(const char *domain, struct error *err);
bool name_check_component(const char *component, struct error *err);
/* `run_id` may be NULL, and then leaves the most room that any could. */
bool name_check_instance(const char *instance, const char *run_id, struct error *err);

/* `instance` may be NULL. */
const char *name_of_release(struct arena *arena, const char *run_id, const char *component,
                            const char *instance);

const char *name_of_pool(struct arena *arena, const char *release, const char *pool,
                         size_t cell_index_digits);
