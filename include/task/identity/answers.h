/* Documents, and the parts of them that a path selects, as text that a shell can use. */
#pragma once

#include "base/buf.h"
#include "io/http/target.h"
#include "task/identity/identity.h"

#define ADDRESS_QUERY "run_id run_uuid namespace trainer cells cell_index_digits"
#define RELEASE_QUERY ADDRESS_QUERY " component instance"
#define POOL_QUERY ADDRESS_QUERY " name component instance cell port"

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

enum { FIRST_FIELD_SEGMENT = 2 };

/* The part of any document that those segments select. Stops at a null, leaving its path in `path`.
 */
json_t *answer_select_field(json_t *value, const struct target *target, struct buf *path,
                            struct error *err);

/* A scalar as one line, a list as one item a line, an object as JSON. Returns the media type. */
const char *answer_write_value(struct buf *out, const json_t *value);
