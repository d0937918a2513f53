/* A page of the list of runs, newest first. Its cost does not grow with the store, unless it
 * searches. */
#pragma once

#include "base/text.h"
#include "runs/trouble.h"

struct page_request {
    unsigned statuses;     /* a bit for each status wanted; 0 for all */
    const uint64_t *terms; /* a run must have them all */
    size_t term_count;
    struct text_list words; /* in lower case; a run must show them all */
    struct trouble_filter
        trouble;        /* with neither node nor kind, its time is one that the run reached */
    int state;          /* of its latest diagnosis; 0 for any */
    const char *team;   /* the only namespace that the caller may see, or NULL */
    bool is_by_trouble; /* and not by their start; a run that had none goes by its end */
    bool lacks_namespace;
    size_t limit;
    const char *after; /* the `next` of the page before, a run's id, or NULL */
    bool is_public;
};

bool render_run_list(struct buf *out, const struct store *store, const struct page_request *page,
                     struct error *err);
