/* The task and the address book, from this process's surroundings. Routes and commands share it. */
#pragma once

#include <stdint.h>

#include "task/address/address.h"
#include "task/task.h"

/* What the flags say. Text that was not given is NULL. */
struct identity_config {
    struct address_inputs addresses;
    struct task_overrides overrides;
    const char *labels_file, *annotations_file;
};

struct identity;

/* Fails only for a bad flag. `config` must outlive the identity. */
struct identity *identity_new(const struct identity_config *config, struct error *err);
void identity_free(struct identity *identity);

/* What would be detected with another container's environment laid over our own. */
struct task *identity_try(const struct identity *identity, json_t *posted_env, struct error *err);

/* Takes the task that identity_try() gave for `posted_env`. */
void identity_adopt(struct identity *identity, json_t *posted_env, struct task *task);

/* One of the variables that detection reads, or NULL. */
const char *identity_variable(const struct identity *identity, const char *name);

/* Fails with the problem if there is no task. */
const struct task *identity_task(const struct identity *identity, struct error *err);

/* The task's, or the flag's if there is no task. NULL if there is none. */
const char *identity_namespace(const struct identity *identity);

/* Goes up whenever the task may have changed. */
uint64_t identity_revision(const struct identity *identity);

/* The flags, and where they are silent, what the pod itself says. */
struct address_inputs identity_address_inputs(const struct identity *identity, struct arena *arena);

/* As they were at the start, or NULL. */
const json_t *identity_pod_labels(const struct identity *identity);
