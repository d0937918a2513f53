#include "runs/render.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "base/text.h"
#include "codec/wire.h"
#include "runs/history.h"
#include "runs/progress.h"
#include "runs/trouble.h"

/* A view is named by its json_style, or is one of these. */
enum { VIEW_PROGRESS = 100, VIEW_HISTORY, VIEW_ORIGIN, VIEW_VERDICT, VIEW_PUBLIC_VERDICT };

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

/* The namespace and labels are members of the run's own object, so they have no braces. */
static void write_origin(struct buf *out, const Origin *origin)
{
    json_put_text(out, "namespace", TEXT_OR_NULL(origin, namespace_name));
    json_put_open(out, "labels", '{');
    for (size_t i = 0; i < origin->n_labels; i++)
        json_put_text(out, origin->labels[i]->key, origin->labels[i]->value);
    buf_putc(out, '}');
}

static void write_verdict(struct buf *out, const Diagnosis *diagnosis, bool is_public,
                          struct arena *arena)
{
    const Rollcall__V1__Group *cause = diagnosis->cause;
    json_out_open(out, '{');
    json_put_text(out, "state",
                  enum_word(OUR_TYPE(diagnosis__state), (int)diagnosis->state, arena));
    json_put_text(out, "kind", cause ? enum_word(OUR_TYPE(kind), (int)cause->kind, arena) : NULL);
    json_put_text(out, "node", cause ? TEXT_OR_NULL(cause, node) : NULL);
    json_put_text(out, "summary", is_public ? NULL : diagnosis->summary);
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
    else if (name == VIEW_ORIGIN)
        write_origin(out, message);
    else if (name == VIEW_VERDICT || name == VIEW_PUBLIC_VERDICT)
        write_verdict(out, message, name == VIEW_PUBLIC_VERDICT, &arena);
    else
        codec_to_json(out, message, (enum json_style)name);
    serializations++;
    /* Few ask for it, and a copy of every record would raise the peak of memory. */
    if (name == STYLE_EXPORT_2)
        return;

    size_t size = out->size - start;
    struct view *view = xmalloc(sizeof *view + size);
    *view = (struct view){.next = part->views, .name = name, .size = size};
    memcpy(view->text, out->data + start, size);
    /* An export's thread may be adding one too. */
    while (!atomic_compare_exchange_weak(&part->views, &view->next, view))
        continue;
}

/* Writes a view without its closing brace, so that more members can follow. */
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

static void put_origin(struct buf *out, const struct run *run)
{
    if (run_part(run, PART_ORIGIN))
        add_view(out, run_part(run, PART_ORIGIN), VIEW_ORIGIN);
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
    put_origin(out, run);
    buf_putc(out, '}');
}

void render_summary(struct buf *out, const struct run *run, struct part *trouble, bool is_public)
{
    const struct part_list *attempts = &run->parts[PART_ATTEMPT];
    uint64_t alive = 0;
    for (size_t i = 0; i < attempts->count; i++)
        alive += attempts->items[i]->alive;

    open_view(out, run_part(run, PART_RUN), is_public ? STYLE_PUBLIC : STYLE_SUMMARY);
    put_progress(out, run);
    json_put_uint(out, "num_attempts", attempts->count);
    json_put_uint(out, "num_live_workers", alive);
    put_origin(out, run);
    json_out_key(out, "diagnosis");
    if (run_latest_diagnosis(run))
        add_view(out, run_latest_diagnosis(run), is_public ? VIEW_PUBLIC_VERDICT : VIEW_VERDICT);
    else
        json_out_null(out);
    json_out_key(out, "trouble");
    if (trouble) {
        open_view(out, trouble, is_public ? VIEW_PUBLIC_VERDICT : VIEW_VERDICT);
        json_put_uint(out, "time_ns", run_time_of_trouble(run, trouble));
        buf_putc(out, '}');
    } else {
        json_out_null(out);
    }
    uint32_t gpus = 0;
    for (size_t i = run->parts[PART_DIAGNOSIS].count; !gpus && i-- > 0;)
        gpus = run->parts[PART_DIAGNOSIS].items[i]->gpus;
    json_put_int_if(out, "gpus", gpus, gpus);
    buf_putc(out, '}');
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
    part_add_as_field(out, part->kind, part->bytes, part->size);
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
static void write_event(struct buf *out, const struct run *run, struct part *record,
                        enum json_style style)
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
    render_part(out, record, style);
    buf_puts(out, "}\n");
}

static void add_as_event(struct buf *out, const struct run *run, struct part *record)
{
    write_event(out, run, record, STYLE_EXPORT);
}

static void add_as_schema_2_event(struct buf *out, const struct run *run, struct part *record)
{
    write_event(out, run, record, STYLE_EXPORT_2);
}

void render_export_log(struct buf *out, const struct store *store, UNUSED uint64_t now)
{
    for_each_part(out, store, PART_RUN, add_as_event);
    for_each_part(out, store, PART_ATTEMPT, add_as_event);
}

void render_schema_2_export_log(struct buf *out, const struct store *store, UNUSED uint64_t now)
{
    for_each_part(out, store, PART_RUN, add_as_schema_2_event);
    for_each_part(out, store, PART_ATTEMPT, add_as_schema_2_event);
}
