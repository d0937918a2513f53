/* Where the parts of a split Miles run are, byte for byte as Miles names them. No I/O. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Every value as it was given, in a flag or the query; NULL if it was not. */
struct address_inputs {
    const char *run_id, *run_uuid, *namespace, *cells, *cell_index_digits, *cluster_domain;
    const char *store_protocol, *store_segment_size, *store_buffer_size;
    const char *const *trainers; /* each ID[:INSTANCE], or several with commas between */
    size_t trainer_count;
};

/* Each error below is ERR_MALFORMED, and names the parameter and its flag. */

/* Checks the values that are there, and allows any to be missing. */
bool address_check(const struct address_inputs *inputs, struct error *err);

/* The answer to GET /v1/addresses. */
json_t *address_book(const struct address_inputs *inputs, struct error *err);

/* The query of /v1/addresses/release, which reads the first two, and of /v1/addresses/pool. */
struct address_lookup {
    const char *component, *instance, *name, *cell, *port;
};

/* The caller frees these. */
char *address_release(const struct address_inputs *inputs, const struct address_lookup *lookup,
                      struct error *err);
char *address_pool(const struct address_inputs *inputs, const struct address_lookup *lookup,
                   struct error *err);

/* The run id within a release name such as MILES_K8S_RELEASE, for the caller to free; or NULL. */
char *address_run_id_of_release(const char *release);
