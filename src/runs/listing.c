#include "runs/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/json_out.h"
#include "base/text.h"
#include "diagnosis/messages.h"
#include "runs/origin.h"
#include "runs/render.h"

enum { SUMMARY_FIELD = 5 };

struct dated_run {
    uint64_t time_ns;
    const char *id;
    const struct run *run;
};

/* A cursor is TIME_NS.HEX_ID: safe in a URL, and still good once its run is gone. */
static bool read_cursor(const struct store *store, const struct page_request *page, struct buf *id,
                        struct dated_run *cursor, struct error *err)
{
    AUTO_FREE char *time_text = xstrndup(page->after, strcspn(page->after, "."));
    const char *dot = strchr(page->after, '.');
    const struct run *run = page->is_by_trouble ? NULL : store_find(store, page->after);
    if (run && run_is_of_team(run, page->team))
        *cursor = (struct dated_run){run->start_ns, run->id};
    else if (dot && text_to_uint(time_text, UINT64_MAX, &cursor->time_ns) &&
             hex_decode(id, dot + 1))
        cursor->id = buf_text(id);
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
    if (page->team)
        list = shorter(list, store_runs_near_term(store, term_of(TERM_NAMESPACE, page->team)));
    for (int status = 1; status < RUN_STATUSES; status++)
        if (page->statuses == 1U << status)
            list = shorter(list, store_runs_near_term(
                                     store, term_of(TERM_STATUS, status_name(PART_RUN, status))));
    return list;
}

static bool has_label_with(const struct part *origin, const char *word, struct arena *arena)
{
    /* Unpacking is slow, and most runs have no part of the word in any label. */
    size_t key_length = strcspn(word, "=");
    bool may_have = false;
    for (size_t at = 0; origin->term_count > 1 && !may_have && at + key_length <= origin->size;
         at++)
        may_have = (origin->bytes[at] | ' ') == ((uint8_t)*word | ' ') &&
                   strncasecmp((const char *)origin->bytes + at, word, key_length) == 0;
    const Origin *labelled = may_have ? part_unpack(origin, arena) : NULL;
    for (size_t i = 0; labelled && i < labelled->n_labels; i++)
        if (strcasestr(
                arena_printf(arena, "%s=%s", labelled->labels[i]->key, labelled->labels[i]->value),
                word))
            return true;
    return false;
}

static bool is_in_verdict(const struct part *diagnosis, const char *word, bool is_public,
                          struct arena *arena)
{
    const char *kind =
        diagnosis->cause_kind ? enum_name(OUR_TYPE(kind), diagnosis->cause_kind) : NULL;
    return (kind && strcasestr(kind, word)) || strcasestr(diagnosis->text, word) ||
           (!is_public && strcasestr(part_text_field(diagnosis, SUMMARY_FIELD, arena), word));
}

static bool shows_word(const struct run *run, const char *word, bool is_public)
{
    const struct part *record = run_part(run, PART_RUN), *origin = run_part(run, PART_ORIGIN);
    const struct part *trouble = run_find_trouble(run, &(struct trouble_filter){0});
    /* The name comes first, and a public caller must not learn the detail by searching for it. */
    size_t size = is_public ? strcspn(record->text, "\n") : strlen(record->text);
    AUTO_ARENA struct arena arena = {0};
    return memmem(record->text, size, word, strlen(word)) || strcasestr(run->id, word) ||
           (origin && (strcasestr(origin->text, word) || has_label_with(origin, word, &arena))) ||
           (trouble && is_in_verdict(trouble, word, is_public, &arena));
}

static bool needs_trouble(const struct page_request *page)
{
    return page->trouble.node || page->trouble.kind;
}

static struct part *trouble_to_show(const struct run *run, const struct page_request *page)
{
    return run_find_trouble(run,
                            needs_trouble(page) ? &page->trouble : &(struct trouble_filter){0});
}

static bool is_wanted(const struct run *run, const struct page_request *page)
{
    const struct part *record = run_part(run, PART_RUN), *latest = run_latest_diagnosis(run);
    if (!record || (page->statuses && !(page->statuses >> record->status & 1)) ||
        !run_is_of_team(run, page->team) ||
        (page->lacks_namespace && run_part(run, PART_ORIGIN) && *run_part(run, PART_ORIGIN)->text))
        return false;
    /* A run that fell silent keeps its last diagnosis, but is stalled or running no more. */
    if (page->state && (!latest || latest->state != page->state ||
                        (part_has_ended(record) && page->state < (int)DIAGNOSIS_STATE(FAILED))))
        return false;
    for (size_t i = 0; i < page->term_count; i++)
        if (!run_has_term(run, page->terms[i]))
            return false;
    if (needs_trouble(page) ? !trouble_to_show(run, page)
                            : !run_was_live_since(run, page->trouble.since_ns))
        return false;
    for (size_t i = 0; i < page->words.count; i++)
        if (!shows_word(run, page->words.items[i], page->is_public))
            return false;
    return true;
}

static void open_page(struct buf *out, const struct store *store)
{
    json_out_open(out, '{');
    json_put_uint(out, "revision", store->revision);
    json_put_open(out, "runs", '[');
}

/* `last` is NULL if no page follows. */
static void close_page(struct buf *out, const struct run *last, uint64_t time_ns)
{
    buf_puts(out, "],\"next\":");
    if (!last) {
        buf_puts(out, "null}");
        return;
    }
    buf_printf(out, "\"%" PRIu64 ".", time_ns);
    hex_encode(out, last->id, strlen(last->id));
    buf_puts(out, "\"}");
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct dated_run *a = left, *b = right;
    return a->time_ns != b->time_ns ? (a->time_ns < b->time_ns) * 2 - 1 : strcmp(b->id, a->id);
}

static void render_by_trouble(struct buf *out, const struct run_list *list,
                              const struct page_request *page, const struct dated_run *after)
{
    AUTO_FREE struct dated_run *found = xcalloc(list->count + 1, sizeof *found);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct run *run = list->items[i];
        if ((i && run == list->items[i - 1]) || !is_wanted(run, page))
            continue;
        found[count] =
            (struct dated_run){run_time_of_trouble(run, trouble_to_show(run, page)), run->id, run};
        count += !after->id || compare_latest_first(after, &found[count]) < 0;
    }
    qsort(found, count, sizeof *found, compare_latest_first);
    for (size_t i = 0; i < count && i < page->limit; i++)
        render_summary(out, found[i].run, trouble_to_show(found[i].run, page), page->is_public);
    const struct dated_run *last = &found[count > page->limit ? page->limit - 1 : count];
    close_page(out, count > page->limit ? last->run : NULL, last->time_ns);
}

bool render_run_list(struct buf *out, const struct store *store, const struct page_request *page,
                     struct error *err)
{
    const struct run_list *list = candidates(store, page);
    AUTO_BUF struct buf id = {0};
    struct dated_run after = {0};
    if (page->after && !read_cursor(store, page, &id, &after, err))
        return false;
    open_page(out, store);
    if (page->is_by_trouble) {
        render_by_trouble(out, list, page, &after);
        return true;
    }
    size_t older = after.id ? run_list_place(list, after.time_ns, after.id) : list->count;
    size_t unseen = 0; /* lets a filter stop at its last match */
    for (int status = 0; status < RUN_STATUSES; status++)
        if (!page->statuses || page->statuses >> status & 1)
            unseen += store->runs_in_status[status];

    const struct run *last = NULL;
    bool has_more = false;
    for (size_t shown = 0; older && shown < unseen;) {
        const struct run *run = list->items[--older];
        if (run == last || !is_wanted(run, page))
            continue;
        has_more = shown++ == page->limit;
        if (has_more)
            break;
        render_summary(out, run, trouble_to_show(run, page), page->is_public);
        last = run;
    }
    close_page(out, has_more ? last : NULL, last ? last->start_ns : 0);
    return true;
}
