#include "runs/history.h"

#include "base/limits.h"
#include "base/text.h"

/* What runs and attempts have in common. */
struct stage {
    const char *attempt_id, *detail;
    int status;
    bool has_just_begun;
    uint64_t start_ns, end_ns;
};

static struct stage stage_of(const void *record)
{
    if (part_kind_of(record) == PART_RUN) {
        const RunRecord *run = record;
        return (struct stage){.detail = TEXT_OR_NULL(run, status_detail),
                              .status = (int)run->status,
                              .has_just_begun = run->status == RUN_STATUS(INITIALIZING),
                              .start_ns = run->start_time_ns,
                              .end_ns = run->end_time_ns};
    }
    const AttemptRecord *attempt = record;
    return (struct stage){.attempt_id = attempt->attempt_id,
                          .detail = TEXT_OR_NULL(attempt, status_detail),
                          .status = (int)attempt->status,
                          .has_just_begun = attempt->status == ATTEMPT_STATUS(PENDING),
                          .start_ns = attempt->start_time_ns,
                          .end_ns = attempt->end_time_ns};
}

static bool is_news(const struct part *before, const struct stage *now, struct arena *arena)
{
    return !before || before->status != now->status || before->time_ns != now->start_ns ||
           !text_equal(stage_of(part_unpack(before, arena)).detail, now->detail);
}

/* A traceback says most at its start and its end, so a long one loses its middle. */
static const char *shortened(const char *detail, struct arena *arena)
{
    size_t length = detail ? strlen(detail) : 0;
    if (length <= MAX_HISTORY_DETAIL_BYTES)
        return detail;
    size_t half = MAX_HISTORY_DETAIL_BYTES / 2 - 8;
    return arena_printf(arena, "%.*s\n[...]\n%s", (int)utf8_head_length(detail, half), detail,
                        utf8_tail(detail, half));
}

static uint64_t latest_time(const struct run *run)
{
    const struct part_list *history = run ? &run->parts[PART_HISTORY] : NULL;
    return history && history->count ? history->items[history->count - 1]->time_ns : 0;
}

bool history_put_record(struct store *store, void *record, uint64_t time_ns, const char *event_id,
                        struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    enum part_kind kind = part_kind_of(record);
    struct stage now = stage_of(record);
    const struct run *run = store_find(store, part_run_id_of(record));
    const struct part *before =
        run ? run_find_part(run, kind, now.attempt_id ? now.attempt_id : "") : NULL;
    bool was_told = run && event_id && *event_id && run_find_part(run, PART_HISTORY, event_id);
    bool needs_entry = now.status && !was_told && is_news(before, &now, &arena);
    if (!store_put(store, record, err))
        return false;
    if (!needs_entry)
        return true;

    uint64_t own_ns = 0;
    if (now.has_just_begun && (!before || before->time_ns != now.start_ns))
        own_ns = now.start_ns;
    else if (status_is_final(kind, now.status))
        own_ns = now.end_ns;
    if (own_ns)
        time_ns = own_ns;
    /* A log's times are whole seconds, and a clock can step back. But an attempt may come late. */
    bool is_late_attempt = kind == PART_ATTEMPT && !before && own_ns && !now.has_just_begun;
    if (!is_late_attempt && time_ns < latest_time(run))
        time_ns = latest_time(run);

    HistoryEntry entry = ROLLCALL__V1__HISTORY_ENTRY__INIT;
    entry.run_id = (char *)part_run_id_of(record);
    entry.time_ns = time_ns;
    entry.status = (char *)status_name(kind, now.status);
    entry.event_id = (char *)(event_id ? event_id : "");
    SET_TEXT(&entry, attempt_id, now.attempt_id);
    SET_TEXT(&entry, status_detail, shortened(now.detail, &arena));
    return store_put(store, &entry, err);
}

bool history_add_remark(struct store *store, const struct run *run, const char *text,
                        uint64_t time_ns, struct error *err)
{
    HistoryEntry entry = ROLLCALL__V1__HISTORY_ENTRY__INIT;
    entry.run_id = (char *)run->id;
    entry.time_ns = time_ns > latest_time(run) ? time_ns : latest_time(run);
    entry.status = (char *)status_name(PART_RUN, run_part(run, PART_RUN)->status);
    SET_TEXT(&entry, status_detail, text);
    return store_put(store, &entry, err);
}

bool history_merge(struct store *store, HistoryEntry *entry, struct error *err)
{
    const struct run *run = store_find(store, entry->run_id);
    if (!run || entry->time_ns > latest_time(run))
        return store_put(store, entry, err);

    struct part *candidate = part_new(&entry->base, err);
    if (!candidate)
        return false;
    /* Only what was here before this import counts: a snapshot may hold two equal entries. */
    const struct part_list *history = &run->parts[PART_HISTORY];
    bool is_known = false;
    for (size_t i = 0; i < history->count && !is_known; i++)
        is_known = history->items[i]->revision <= store->revision &&
                   part_equal(history->items[i], candidate);
    part_free(candidate);
    bool was_pushed_out =
        history->count == MAX_HISTORY_ENTRIES && entry->time_ns < history->items[0]->time_ns;
    return is_known || was_pushed_out || store_put(store, entry, err);
}

void history_time_in_status(const struct run *run, uint64_t now, uint64_t spent[RUN_STATUSES])
{
    const struct part_list *history = &run->parts[PART_HISTORY];
    uint64_t until = now;
    for (size_t i = history->count; i-- > 0;) {
        const struct part *entry = history->items[i];
        if (!entry->status)
            continue;
        if (!status_is_final(PART_RUN, entry->status) && until > entry->time_ns)
            spent[entry->status] += until - entry->time_ns;
        until = entry->time_ns;
    }
}

uint64_t history_last_change(const struct run *run)
{
    const struct part_list *history = &run->parts[PART_HISTORY];
    for (size_t i = history->count; i-- > 0;)
        if (history->items[i]->status)
            return history->items[i]->time_ns;
    return run->start_ns;
}

bool history_has_pause(const struct run *run, uint64_t from_ns, uint64_t to_ns)
{
    const struct part_list *history = &run->parts[PART_HISTORY];
    for (size_t i = history->count; i-- > 0 && history->items[i]->time_ns > from_ns;) {
        const struct part *entry = history->items[i];
        if (entry->status && entry->status != RUN_STATUS(RUNNING) && entry->time_ns <= to_ns)
            return true;
    }
    return false;
}
