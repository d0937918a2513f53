/* A page of the list of runs, newest first. Its cost does not grow with the store, unless it
 * searches. */
#pragma once

#include "runs/store.h"

struct page_request {
    unsigned statuses;     /* a bit for each status wanted; 0 for all */
    const uint64_t *terms; /* a run must have them all */
    size_t term_count;
    const char *search; /* in lower case, a part of the id, name, namespace or detail; or NULL */
    size_t limit;
    const char *after; /* the `next` of the page before, a run's id, or NULL */
    bool is_public;
};

bool render_run_list(struct buf *out, const struct store *store, const struct page_request *page,
                     struct error *err);
