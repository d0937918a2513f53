#include "runs/render.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/json_out.h"
#include "base/text.h"
#include "codec/wire.h"
#include "runs/history.h"
#include "runs/progress.h"

/* A view is named by its json_style, or is one of these. */
enum { VIEW_PROGRESS = 100, VIEW_HISTORY };

static _Atomic uint64_t serializations;

uint64_t render_count(void)
{
    return serializations;
}

static void write_history_entry(struct buf *out, const HistoryEntry *entry)
{
    json_out_open(out, '{');
    json_put_uint(out, "time_ns", entry->time_ns);
    json_put_text(out, "attempt_id", TEXT_OR_NULL(entry, attempt_id));
    json_put_text(out, "status", entry->status);
    json_put_text(out, "status_detail", TEXT_OR_NULL(entry, status_detail));
    buf_putc(out, '}');
}

static void add_view(struct buf *out, struct part *part, int name)
{
    for (const struct view *view = part->views; view; view = view->next) {
        if (view->name == name) {
            json_out_raw(out, view->text, view->size);
            return;
        }
    }

    AUTO_ARENA struct arena arena = {0};
    const void *message = part_unpack(part, &arena);
    json_out_raw(out, "", 0);
    size_t start = out->size;
    if (name == VIEW_PROGRESS)
        progress_to_json(out, message);
    else if (name == VIEW_HISTORY)
        write_history_entry(out, message);
    else
        codec_to_json(out, message, (enum json_style)name);
    serializations++;

    size_t size = out->size - start;
    struct view *view = xmalloc(sizeof *view + size);
    *view = (struct view){.next = part->views, .name = name, .size = size};
    memcpy(view->text, out->data + start, size);
    /* An export's thread may be adding one too. */
    while (!atomic_compare_exchange_weak(&part->views, &view->next, view))
        continue;
}

/* The same without its closing brace, for more members to follow. */
static void open_view(struct buf *out, struct part *part, int name)
{
    add_view(out, part, name);
    out->size--;
}

static void put_views(struct buf *out, const char *key, const struct part_list *parts, int name)
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < parts->count; i++)
        add_view(out, parts->items[i], name);
    buf_putc(out, ']');
}

static void put_progress(struct buf *out, const struct run *run)
{
    json_out_key(out, "progress");
    if (run_part(run, PART_PROGRESS))
        add_view(out, run_part(run, PART_PROGRESS), VIEW_PROGRESS);
    else
        json_out_null(out);
}

void render_part(struct buf *out, struct part *part, enum json_style style)
{
    add_view(out, part, (int)style);
}

void render_run(struct buf *out, const struct run *run)
{
    open_view(out, run_part(run, PART_RUN), STYLE_RECORD);
    put_views(out, "attempts", &run->parts[PART_ATTEMPT], STYLE_RECORD);
    put_progress(out, run);
    buf_putc(out, '}');
}

void render_summary(struct buf *out, const struct run *run, bool is_public)
{
    const struct part_list *attempts = &run->parts[PART_ATTEMPT];
    uint64_t alive = 0;
    for (size_t i = 0; i < attempts->count; i++)
        alive += attempts->items[i]->alive;

    open_view(out, run_part(run, PART_RUN), is_public ? STYLE_PUBLIC : STYLE_SUMMARY);
    put_progress(out, run);
    json_put_uint(out, "num_attempts", attempts->count);
    json_put_uint(out, "num_live_workers", alive);
    buf_putc(out, '}');
}

/* A cursor is START_NS.HEX_ID: safe in a URL, and still good once its run is gone. */
static bool find_cursor(const struct store *store, const char *after, size_t *older,
                        struct error *err)
{
    AUTO_FREE char *time_text = xstrndup(after, strcspn(after, "."));
    const char *dot = strchr(after, '.');
    const struct run *run = store_find(store, after);
    AUTO_BUF struct buf id = {0};
    uint64_t start_ns;
    if (run)
        *older = store_count_older(store, run->start_ns, run->id);
    else if (dot && text_to_uint(time_text, UINT64_MAX, &start_ns) && hex_decode(&id, dot + 1))
        *older = store_count_older(store, start_ns, buf_text(&id));
    else
        return fail(err, ERR_MALFORMED, "after: expected a page's `next` or a run's id");
    return true;
}

bool render_run_list(struct buf *out, const struct store *store, const struct page_request *page,
                     struct error *err)
{
    size_t older = store->by_age.count;
    if (page->after && !find_cursor(store, page->after, &older, err))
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
        const struct run *run = store->by_age.items[--older];
        const struct part *record = run_part(run, PART_RUN);
        if (!record || (page->statuses && !(page->statuses >> record->status & 1)))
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

void render_history(struct buf *out, const struct run *run)
{
    json_out_open(out, '{');
    put_views(out, "history", &run->parts[PART_HISTORY], VIEW_HISTORY);
    buf_putc(out, '}');
}

void render_progress(struct buf *out, const struct run *run)
{
    json_out_open(out, '{');
    put_progress(out, run);
    json_out_key(out, "series");
    progress_series_to_json(out, run);
    buf_putc(out, '}');
}

void render_dashboard(struct buf *out, const struct store *store, UNUSED uint64_t now)
{
    buf_puts(out, "{\"train_runs\":[");
    for (size_t i = store->by_age.count; i-- > 0;) {
        const struct run *run = store->by_age.items[i];
        if (!run_part(run, PART_RUN))
            continue;
        open_view(out, run_part(run, PART_RUN), STYLE_RECORD);
        put_views(out, "attempts", &run->parts[PART_ATTEMPT], STYLE_DASHBOARD);
        buf_puts(out, ",\"job_details\":null}");
    }
    buf_puts(out, "]}");
}

static void for_each_part(struct buf *out, const struct store *store, enum part_kind kind,
                          void (*add)(struct buf *out, const struct run *run, struct part *part))
{
    for (size_t i = 0; i < store->by_age.count; i++) {
        const struct run *run = store->by_age.items[i];
        for (size_t j = 0; j < run->parts[kind].count; j++)
            add(out, run, run->parts[kind].items[j]);
    }
}

static void add_as_field(struct buf *out, UNUSED const struct run *run, struct part *part)
{
    wire_add_tag(out, PART_FIELD_OFFSET + part->kind, WIRE_BYTES);
    wire_add_varint(out, part->size);
    buf_add(out, part->bytes, part->size);
}

static void add_as_record(struct buf *out, UNUSED const struct run *run, struct part *part)
{
    add_view(out, part, part->has_extras ? STYLE_WHOLE : STYLE_RECORD);
}

static size_t count_parts(const struct store *store)
{
    size_t count = 0;
    for (size_t i = 0; i < store->by_id.count; i++)
        for (enum part_kind kind = 0; kind < PART_KINDS; kind++)
            count += store->by_id.items[i]->parts[kind].count;
    return count;
}

void render_snapshot_proto(struct buf *out, const struct store *store, uint64_t now)
{
    /* With the count ahead of the time, no cut leaves what looks like an older, empty snapshot. */
    const struct {
        uint32_t field;
        uint64_t value;
    } head[] = {{FORMAT_VERSION_FIELD, SNAPSHOT_FORMAT_VERSION},
                {REVISION_FIELD, store->revision},
                {RECORD_COUNT_FIELD, count_parts(store)},
                {TAKEN_AT_FIELD, now}};
    for (size_t i = 0; i < COUNT_OF(head); i++) {
        wire_add_tag(out, head[i].field, WIRE_VARINT);
        wire_add_varint(out, head[i].value);
    }
    for (enum part_kind kind = 0; kind < PART_KINDS; kind++)
        for_each_part(out, store, kind, add_as_field);
}

void render_snapshot_json(struct buf *out, const struct store *store, uint64_t now)
{
    json_out_open(out, '{');
    json_put_uint(out, "format_version", SNAPSHOT_FORMAT_VERSION);
    json_put_uint(out, "revision", store->revision);
    json_put_uint(out, "taken_at_ns", now);
    json_put_uint(out, "record_count", count_parts(store));
    for (enum part_kind kind = 0; kind < PART_KINDS; kind++) {
        json_put_open(out, OUR_TYPE(snapshot)->fields[PART_FIELD_OFFSET - 1 + kind].name, '[');
        for_each_part(out, store, kind, add_as_record);
        buf_putc(out, ']');
    }
    buf_putc(out, '}');
}

/* The id tells apart a run's two spells in one status, and is the same in every export of one. */
static void add_as_event(struct buf *out, const struct run *run, struct part *record)
{
    bool is_run = record->kind == PART_RUN;
    uint64_t time_ns = record->end_ns ? record->end_ns
                       : is_run       ? history_last_change(run)
                                      : record->time_ns;
    buf_printf(out, "{\"event_id\":\"%02x%016" PRIx64 "\"", (unsigned)record->status,
               text_hash(record->bytes, record->size) ^ time_ns);
    json_put_uint(out, "timestamp", time_ns / SECOND);
    json_put_text(out, "source_type", is_run ? "EXPORT_TRAIN_RUN" : "EXPORT_TRAIN_RUN_ATTEMPT");
    json_out_key(out, "event_data");
    add_view(out, record, STYLE_EXPORT);
    buf_puts(out, "}\n");
}

void render_export_log(struct buf *out, const struct store *store, UNUSED uint64_t now)
{
    for_each_part(out, store, PART_RUN, add_as_event);
    for_each_part(out, store, PART_ATTEMPT, add_as_event);
}
