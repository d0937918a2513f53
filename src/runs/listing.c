#include "runs/listing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/json_out.h"
#include "base/text.h"
#include "runs/render.h"

/* A cursor is START_NS.HEX_ID: safe in a URL, and still good once its run is gone. */
static bool find_cursor(const struct store *store, const struct run_list *list, const char *after,
                        size_t *older, struct error *err)
{
    AUTO_FREE char *time_text = xstrndup(after, strcspn(after, "."));
    const char *dot = strchr(after, '.');
    const struct run *run = store_find(store, after);
    AUTO_BUF struct buf id = {0};
    uint64_t start_ns;
    if (run)
        *older = run_list_place(list, run->start_ns, run->id);
    else if (dot && text_to_uint(time_text, UINT64_MAX, &start_ns) && hex_decode(&id, dot + 1))
        *older = run_list_place(list, start_ns, buf_text(&id));
    else
        return fail(err, ERR_MALFORMED, "after: expected a page's `next` or a run's id");
    return true;
}

static const struct run_list *shorter(const struct run_list *a, const struct run_list *b)
{
    return b->count < a->count ? b : a;
}

static const struct run_list *candidates(const struct store *store, const struct page_request *page)
{
    const struct run_list *list = &store->by_age;
    for (size_t i = 0; i < page->term_count; i++)
        list = shorter(list, store_runs_near_term(store, page->terms[i]));
    for (int status = 1; status < RUN_STATUSES; status++)
        if (page->statuses == 1U << status)
            list = shorter(list, store_runs_near_term(
                                     store, term_of(TERM_STATUS, status_name(PART_RUN, status))));
    return list;
}

static bool is_found(const struct run *run, const struct page_request *page)
{
    const char *text = run_part(run, PART_RUN)->text;
    const struct part *origin = run_part(run, PART_ORIGIN);
    /* The name comes first, and a public caller must not learn the detail by searching for it. */
    size_t size = page->is_public ? strcspn(text, "\n") : strlen(text);
    return memmem(text, size, page->search, strlen(page->search)) ||
           strcasestr(run->id, page->search) || (origin && strcasestr(origin->text, page->search));
}

static bool is_wanted(const struct run *run, const struct page_request *page)
{
    const struct part *record = run_part(run, PART_RUN);
    if (!record || (page->statuses && !(page->statuses >> record->status & 1)))
        return false;
    for (size_t i = 0; i < page->term_count; i++)
        if (!run_has_term(run, page->terms[i]))
            return false;
    return !page->search || is_found(run, page);
}

bool render_run_list(struct buf *out, const struct store *store, const struct page_request *page,
                     struct error *err)
{
    const struct run_list *list = candidates(store, page);
    size_t older = list->count;
    if (page->after && !find_cursor(store, list, page->after, &older, err))
        return false;
    size_t unseen = 0; /* lets a filter stop at its last match */
    for (int status = 0; status < RUN_STATUSES; status++)
        if (!page->statuses || page->statuses >> status & 1)
            unseen += store->runs_in_status[status];

    json_out_open(out, '{');
    json_put_uint(out, "revision", store->revision);
    json_put_open(out, "runs", '[');
    const struct run *last = NULL;
    bool has_more = false;
    for (size_t shown = 0; older && shown < unseen && !has_more;) {
        const struct run *run = list->items[--older];
        if (run == last || !is_wanted(run, page))
            continue;
        has_more = shown++ == page->limit;
        if (!has_more)
            render_summary(out, last = run, page->is_public);
    }
    buf_puts(out, "],\"next\":");
    if (has_more && last) {
        buf_printf(out, "\"%" PRIu64 ".", last->start_ns);
        hex_encode(out, last->id, strlen(last->id));
        buf_puts(out, "\"}");
    } else {
        buf_puts(out, "null}");
    }
    return true;
}
