/* The task and the address book, from this process's surroundings. Routes and commands share it. */
#pragma once

#include "base/buf.h"
#include "http/target.h"
#include "service/config.h"

#define ADDRESS_QUERY "run_id run_uuid namespace trainer cells cell_index_digits"
#define RELEASE_QUERY ADDRESS_QUERY " component instance"
#define POOL_QUERY ADDRESS_QUERY " name component instance cell port"

struct identity {
    const struct config *config;
    json_t *own_env, *posted_env;
    json_t *env; /* the second laid over the first */
    char *account_namespace;
    struct task *task; /* NULL if the facts are malformed; `problem` then says how */
    struct error problem;
    uint64_t version;
};

/* Fails only for a bad flag. Call identity_free() either way. */
bool identity_init(struct identity *identity, const struct config *config, struct error *err);
void identity_free(struct identity *identity);

/* What would be detected with another container's environment laid over our own. */
struct task *identity_try(const struct identity *identity, json_t *posted_env, struct error *err);

/* Takes the task that identity_try() gave for `posted_env`. */
void identity_adopt(struct identity *identity, json_t *posted_env, struct task *task);

/* One of the variables that detection reads, or NULL. */
const char *identity_variable(const struct identity *identity, const char *name);

/* Fails with the problem if there is no task. */
const struct task *identity_task(const struct identity *identity, struct error *err);

/* `target` holds the query's overrides, and may be NULL. */
json_t *identity_address_book(const struct identity *identity, const struct target *target,
                              struct error *err);

/*
 * The answers under /v1/task and /v1/addresses, for the target's segments after those two. Each
 * returns the media type of what it put in `out`, or NULL.
 */
const char *identity_answer_task(const struct identity *identity, const struct target *target,
                                 struct buf *out, struct error *err);
const char *identity_answer_addresses(const struct identity *identity, const struct target *target,
                                      struct buf *out, struct error *err);

/* `format` may be NULL, for sh. */
const char *identity_answer_env(const struct identity *identity, const char *framework,
                                const char *format, struct buf *out, struct error *err);
