/* What the fuzz targets share. A broken property aborts, which libFuzzer reports as a finding. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "runs/import.h"

#define REQUIRE(property)                                                                          \
    ((property)                                                                                    \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #property), abort()))

#define NOW UINT64_C(1800000000000000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, in a block of just that size, for the caller to free. */
char *input_text(const uint8_t *data, size_t size);

/* A refusal is the sender's fault, and says why. */
void require_reason(const struct error *err);

/* As judged by jansson alone, with none of our leniency. */
void require_json(const char *text, size_t size);

#define AUTO_STORE __attribute__((cleanup(store_free)))

/* A small store that holds the running run "r", with the pending attempt "a". */
void open_sample_store(struct store *store);

/* Tries one write. Whether it stands; if not, the store must be as it was. */
bool try_write(struct store *store, bool (*write)(struct store *, void *, struct error *),
               void *context);

/* Every answer is JSON, and every export is within its bound and imports to the same parts. */
void require_faithful_exports(struct store *store);

/* Whatever was stored, each live run can still report progress and be ended. */
void require_workable_runs(struct store *store);
