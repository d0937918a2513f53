#include "fuzz.h"

#include "base/clock.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/lifecycle.h"
#include "runs/listing.h"
#include "runs/progress.h"
#include "runs/render.h"

/* Few and small enough that short inputs reach eviction and a full store. */
enum { MAX_RUNS = 4, MAX_CHARGED_BYTES = 64 * KIB, SNAPSHOT_HEAD_BYTES = 1024 };

char *input_text(const uint8_t *data, size_t size)
{
    return xstrndup((const char *)data, strnlen((const char *)data, size));
}

void require_reason(const struct error *err)
{
    REQUIRE(err->kind / 100 == 4 || err->kind == ERR_NO_ROOM);
    REQUIRE(*err->detail);
}

void require_json(const char *text, size_t size)
{
    json_auto_t *value = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(value);
}

void open_sample_store(struct store *store)
{
    static const char sample[] =
        "{\"format_version\":1,\"runs\":[{\"id\":\"r\",\"status\":\"RUNNING\",\"start_time_ns\":5,"
        "\"train_run_panels\":[{}]}],"
        "\"attempts\":[{\"run_id\":\"r\",\"attempt_id\":\"a\",\"status\":\"PENDING\"}]}";
    struct error err;
    store_init(store, MAX_RUNS, MAX_CHARGED_BYTES);
    AUTO_IMPORT struct import import = {.store = store};
    REQUIRE(import_any(&import, sample, strlen(sample), &err));
    REQUIRE(store_commit(store, QUOTA_IMPORT, &err));
}

static bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

static void require_true_totals(const struct store *store)
{
    size_t charged_bytes = 0, runs_in_status[RUN_STATUSES] = {0};
    for (size_t i = 0; i < store->by_id.count; i++) {
        const struct run *run = store->by_id.items[i];
        for (const struct part_list *list = run->parts; list < run->parts + PART_KINDS; list++)
            for (size_t j = 0; j < list->count; j++)
                charged_bytes += list->items[j]->charged_bytes;
        if (run_part(run, PART_RUN))
            runs_in_status[run_part(run, PART_RUN)->status]++;
    }
    REQUIRE(charged_bytes == store->charged_bytes && charged_bytes <= store->max_charged_bytes);
    REQUIRE(memcmp(runs_in_status, store->runs_in_status, sizeof runs_in_status) == 0);
    REQUIRE(store->by_age.count == store->by_id.count && store->by_id.count <= store->max_runs);
}

bool try_write(struct store *store, bool (*write)(struct store *, void *, struct error *),
               void *context)
{
    AUTO_BUF struct buf before = {0}, after = {0};
    render_snapshot_proto(&before, store, NOW);
    struct error err = {0};
    bool stands = write(store, context, &err) ? store_commit(store, QUOTA_IMPORT, &err)
                                              : store_rollback(store);
    require_true_totals(store);
    if (!stands) {
        require_reason(&err);
        render_snapshot_proto(&after, store, NOW);
        REQUIRE(same_bytes(&before, &after));
    }
    return stands;
}

static void require_same_parts(const struct run *run, const struct run *copy, enum part_kind kind)
{
    const struct part_list *parts = &run->parts[kind];
    REQUIRE(parts->count == (copy ? copy->parts[kind].count : 0));
    for (size_t i = 0; i < parts->count; i++)
        REQUIRE(part_equal(parts->items[i], copy->parts[kind].items[i]));
}

/* `last_kind` is the last kind of part that this form of export carries. */
static void require_import(const struct store *store, const struct buf *export,
                           enum part_kind last_kind)
{
    REQUIRE(export->size <= store->charged_bytes + SNAPSHOT_HEAD_BYTES);
    AUTO_STORE struct store copy;
    /* A log makes history of its own, for which it needs room. */
    store_init(&copy, store->max_runs, last_kind == PART_ATTEMPT ? MIB : store->max_charged_bytes);
    AUTO_IMPORT struct import import = {.store = &copy, .now = NOW};
    struct error err = {0};
    bool imported = import_any(&import, export->data, export->size, &err)
                        ? store_commit(&copy, QUOTA_IMPORT, &err)
                        : store_rollback(&copy);
    if (!imported)
        fprintf(stderr, "%s\n", err.detail);
    REQUIRE(imported && !import.skipped_fields);
    for (size_t i = 0; i < store->by_id.count; i++)
        for (enum part_kind kind = 0; kind <= last_kind; kind++)
            require_same_parts(store->by_id.items[i], store_find(&copy, store->by_id.items[i]->id),
                               kind);
}

static void require_json_answers(const struct store *store)
{
    AUTO_BUF struct buf out = {0};
    struct error err;
    json_out_open(&out, '[');
    REQUIRE(render_run_list(&out, store, &(struct page_request){.limit = 2}, &err));
    buf_putc(&out, ',');
    render_dashboard(&out, store, NOW);
    for (size_t i = 0; i < store->by_id.count; i++) {
        const struct run *run = store->by_id.items[i];
        if (!run_part(run, PART_RUN))
            continue;
        render_run(&out, run);
        render_history(&out, run);
        render_progress(&out, run);
        history_time_in_status(run, NOW, (uint64_t[RUN_STATUSES]){0});
    }
    buf_putc(&out, ']');
    require_json(out.data, out.size);
}

void require_faithful_exports(struct store *store)
{
    AUTO_BUF struct buf proto = {0}, json = {0}, log = {0};
    require_json_answers(store);
    render_snapshot_proto(&proto, store, NOW);
    require_import(store, &proto, PART_KINDS - 1);
    render_snapshot_json(&json, store, NOW);
    require_import(store, &json, PART_KINDS - 1);
    render_export_log(&log, store, NOW);
    require_import(store, &log, PART_ATTEMPT);
}

static bool report_and_finish(struct store *store, void *run, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    ProgressReport *report = progress_report_new(1, &arena);
    report->step = 7;
    progress_add_metric(report, "loss", &arena)->value = 0.5;
    struct status_change finish = {.status = RUN_STATUS(FINISHED)};
    bool worked = progress_apply(store, run, report, NO_PACE, NOW + SECOND, err) &&
                  run_change_status(store, run, &finish, NOW + MINUTE, err);
    REQUIRE(worked || err->kind == ERR_NO_ROOM || err->kind == ERR_TOO_LARGE);
    return worked;
}

void require_workable_runs(struct store *store)
{
    leases_expire(store, SECOND, NOW);
    for (size_t i = 0; i < store->by_id.count; i++) {
        const struct part *record = run_part(store->by_id.items[i], PART_RUN);
        if (record && !part_has_ended(record))
            try_write(store, report_and_finish, store->by_id.items[i]);
    }
}
