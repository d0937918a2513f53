#include "runs/part.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "codec/wire.h"
#include "diagnosis/verdict.h"
#include "runs/origin.h"
#include "runs/series.h"

enum { RAY_TRAIN_VERSION = 2, SEARCHED_BYTES = 300 };

/* What follows a part's message and key in its allocation. */
struct trailer {
    struct buf text;
    uint64_t terms[1 + MAX_LABELS];
};

#define PANEL(id, title)                                                                           \
    &(Panel)                                                                                       \
    {                                                                                              \
        PROTOBUF_C_MESSAGE_INIT(RUN_SUBTYPE(dashboard_panel_metadata)), id, title                  \
    }

/* The Grafana panels that Ray names in every run. */
static Panel *run_panels[] = {
    PANEL("1", "Controller State"),
    PANEL("2", "Cumulative Worker Group Start/Shutdown Time"),
    PANEL("3", "Cumulative Time in ray.train.report"),
};
static Panel *worker_panels[] = {
    PANEL("3", "Cumulative Time in ray.train.report"),
    PANEL("16", "Cumulative Checkpoint Sync Time"),
    PANEL("17", "Cumulative Checkpoint Transfer Time"),
    PANEL("4", "CPU Usage"),
    PANEL("5", "Total Memory Usage"),
    PANEL("7", "GPU Usage"),
    PANEL("8", "GPU Memory Usage"),
    PANEL("9", "Disk Space Usage"),
    PANEL("12", "Network Throughput"),
};

static const struct {
    const MessageType *type;
    size_t run_id_at;
} kinds[PART_KINDS] = {
    [PART_RUN] = {RUN_TYPE, offsetof(RunRecord, id)},
    [PART_ATTEMPT] = {ATTEMPT_TYPE, offsetof(AttemptRecord, run_id)},
    [PART_HISTORY] = {OUR_TYPE(history_entry), offsetof(HistoryEntry, run_id)},
    [PART_PROGRESS] = {OUR_TYPE(progress), offsetof(Progress, run_id)},
    [PART_SERIES] = {OUR_TYPE(metric_series), offsetof(MetricSeries, run_id)},
    [PART_LEASE] = {OUR_TYPE(supervision), offsetof(Lease, run_id)},
    [PART_DIAGNOSIS] = {OUR_TYPE(diagnosis), offsetof(Diagnosis, run_id)},
    [PART_ORIGIN] = {OUR_TYPE(origin), offsetof(Origin, run_id)},
};

const MessageType *part_type(enum part_kind kind)
{
    return kinds[kind].type;
}

enum part_kind part_kind_of(const ProtobufCMessage *message)
{
    for (enum part_kind kind = 0; kind < PART_KINDS; kind++)
        if (kinds[kind].type == message->descriptor)
            return kind;
    abort();
}

const char *part_run_id_of(const ProtobufCMessage *message)
{
    return *(char *const *)((const char *)message + kinds[part_kind_of(message)].run_id_at);
}

static bool check_id(const char *field, const char *id, struct error *err)
{
    size_t length = strlen(id);
    if (!length || length > MAX_ID_BYTES)
        return fail(err, ERR_MALFORMED, "%s: expected 1 to %d bytes, got %zu", field, MAX_ID_BYTES,
                    length);
    /* Clients fold these out of a path, so no route could reach such a record. */
    if (strcmp(id, ".") == 0 || strcmp(id, "..") == 0)
        return fail(err, ERR_MALFORMED, "%s: \"%s\" cannot be part of a path", field, id);
    return true;
}

static bool panels_equal(Panel **a, size_t a_count, Panel **b, size_t b_count)
{
    for (size_t i = 0; a_count == b_count && i < a_count; i++)
        if (strcmp(a[i]->id, b[i]->id) != 0 || strcmp(a[i]->title, b[i]->title) != 0)
            return false;
    return a_count == b_count;
}

uint64_t term_of(enum term_kind kind, const char *text)
{
    return text_hash(text, strlen(text)) * 31 + kind;
}

static void describe_run(RunRecord *run, struct part *part, struct trailer *trailer)
{
    const char *status = status_name(PART_RUN, (int)run->status);
    trailer->terms[part->term_count++] = term_of(TERM_NAME, run->name);
    trailer->terms[part->term_count++] = term_of(TERM_STATUS, status ? status : "");
    /* A list shows a long detail's first line or its last. */
    const char *detail = HAS(run, status_detail) ? run->status_detail : "";
    size_t length = strlen(detail), rest = length > SEARCHED_BYTES ? length - SEARCHED_BYTES : 0;
    buf_printf(&trailer->text, "%.*s\n%.*s%s", SEARCHED_BYTES, run->name, SEARCHED_BYTES, detail,
               detail + length - (rest < SEARCHED_BYTES ? rest : SEARCHED_BYTES));
    text_to_lower(buf_text(&trailer->text));

    run->schema_version = RAY_SCHEMA_VERSION;
    if (!run->ray_train_version)
        run->ray_train_version = RAY_TRAIN_VERSION;
    if (!run->n_train_run_panels && !run->n_train_worker_panels) {
        run->train_run_panels = run_panels;
        run->n_train_run_panels = COUNT_OF(run_panels);
        run->train_worker_panels = worker_panels;
        run->n_train_worker_panels = COUNT_OF(worker_panels);
    }
    part->has_extras = run->ray_train_version != RAY_TRAIN_VERSION ||
                       !panels_equal(run->train_run_panels, run->n_train_run_panels, run_panels,
                                     COUNT_OF(run_panels)) ||
                       !panels_equal(run->train_worker_panels, run->n_train_worker_panels,
                                     worker_panels, COUNT_OF(worker_panels));
    part->status = (int)run->status;
    part->time_ns = run->start_time_ns;
    part->end_ns = run->end_time_ns;
}

/* Ray's ids of nodes are not text, and a machine's workers stand together. */
static void list_nodes(const AttemptRecord *attempt, struct buf *out)
{
    for (size_t i = 0; i < attempt->n_workers; i++) {
        const ProtobufCBinaryData *id = &attempt->workers[i]->node_id;
        const ProtobufCBinaryData *last = i ? &attempt->workers[i - 1]->node_id : NULL;
        if (!id->len || id->len > MAX_ID_BYTES ||
            (last && last->len == id->len && memcmp(last->data, id->data, id->len) == 0))
            continue;
        AUTO_FREE char *name = xstrndup((const char *)id->data, id->len);
        if (text_is_plain(name))
            buf_printf(out, "%s\n", name);
    }
}

static bool describe_attempt(AttemptRecord *attempt, struct part *part, struct trailer *trailer,
                             struct error *err)
{
    if (attempt->n_workers > MAX_WORKERS || attempt->n_resources > MAX_WORKERS)
        return fail(err, ERR_TOO_LARGE, "%s: an attempt may have %d workers at most",
                    attempt->n_workers > MAX_WORKERS ? "workers" : "resources", MAX_WORKERS);
    attempt->schema_version = RAY_SCHEMA_VERSION;
    if (!attempt->ray_train_version)
        attempt->ray_train_version = RAY_TRAIN_VERSION;
    part->has_extras = attempt->ray_train_version != RAY_TRAIN_VERSION;
    part->status = (int)attempt->status;
    part->time_ns = attempt->start_time_ns;
    part->end_ns = attempt->end_time_ns;
    part->key = attempt->attempt_id;
    for (size_t i = 0; i < attempt->n_workers; i++)
        part->alive += attempt->workers[i]->status == WORKER_STATUS(ALIVE);
    list_nodes(attempt, &trailer->text);
    return check_id("attempt_id", attempt->attempt_id, err);
}

static void describe_history(const HistoryEntry *entry, struct part *part)
{
    int status = HAS(entry, attempt_id) ? 0 : enum_value(RUN_SUBTYPE(run_status), entry->status);
    part->status = status > 0 ? status : 0;
    part->time_ns = entry->time_ns;
    part->key = entry->event_id;
}

static bool describe_diagnosis(const Diagnosis *diagnosis, struct part *part,
                               struct trailer *trailer, struct error *err)
{
    if (diagnosis_may_blame_machine(diagnosis)) {
        part->status = (int)diagnosis->cause->kind;
        buf_printf(&trailer->text, "%.*s", MAX_ID_BYTES, diagnosis->cause->node);
    }
    const Timing *timing = diagnosis->timing;
    const Group *first = diagnosis->cause      ? diagnosis->cause
                         : diagnosis->n_others ? diagnosis->others[0]
                                               : NULL;
    part->time_ns = first && first->time_ns ? first->time_ns : timing ? timing->stopped_ns : 0;
    part->state = (uint8_t)diagnosis->state;
    part->cause_kind = diagnosis->cause ? (uint8_t)diagnosis->cause->kind : 0;
    part->gpus = timing ? timing->gpus : 0;
    part->has_extras = diagnosis->timing;
    part->key = diagnosis->attempt_id;
    return !*part->key || check_id("attempt_id", part->key, err);
}

static bool describe_origin(const Origin *origin, struct part *part, struct trailer *trailer,
                            struct error *err)
{
    if (!origin_check(origin, err))
        return false;
    buf_puts(&trailer->text, HAS(origin, namespace_name) ? origin->namespace_name : "");
    trailer->terms[part->term_count++] = term_of(TERM_NAMESPACE, buf_text(&trailer->text));
    for (size_t i = 0; i < origin->n_labels; i++) {
        AUTO_FREE char *label =
            xasprintf("%s=%s", origin->labels[i]->key, origin->labels[i]->value);
        trailer->terms[part->term_count++] = term_of(TERM_LABEL, label);
    }
    const Collected *collected = origin->collected;
    part->is_pushed = collected;
    if (collected)
        part->time_ns = collected->outcome_ns > collected->failure_ns ? collected->outcome_ns
                                                                      : collected->failure_ns;
    return true;
}

/* Copies out what is read often enough that unpacking for it would be felt. */
static bool describe(void *message, struct part *part, struct trailer *trailer, struct error *err)
{
    switch (part->kind) {
    case PART_RUN:
        describe_run(message, part, trailer);
        return true;
    case PART_ATTEMPT:
        return describe_attempt(message, part, trailer, err);
    case PART_HISTORY:
        describe_history(message, part);
        return true;
    case PART_PROGRESS:
        part->time_ns = ((Progress *)message)->updated_ns;
        return ((Progress *)message)->n_metrics <= MAX_METRICS ||
               fail(err, ERR_TOO_LARGE, "metrics: a run may have %d at most", MAX_METRICS);
    case PART_SERIES:
        part->key = ((MetricSeries *)message)->name;
        return series_check(message, err);
    case PART_DIAGNOSIS:
        return describe_diagnosis(message, part, trailer, err);
    case PART_ORIGIN:
        return describe_origin(message, part, trailer, err);
    default:
        part->lease_ns = ((Lease *)message)->lease_ns;
        part->is_followed = ((Lease *)message)->followed;
        return true;
    }
}

static const uint8_t *terms_of(const struct part *part)
{
    return (const uint8_t *)part->text + strlen(part->text) + 1;
}

struct part *part_new(ProtobufCMessage *message, struct error *err)
{
    struct part head = {.kind = part_kind_of(message), .key = ""};
    struct trailer trailer = {0};
    if (!check_id(head.kind == PART_RUN ? "id" : "run_id", part_run_id_of(message), err) ||
        !describe(message, &head, &trailer, err) ||
        !codec_charge(message, &head.charged_bytes, err)) {
        buf_free(&trailer.text);
        return NULL;
    }

    head.size = protobuf_c_message_get_packed_size(message);
    size_t key_size = strlen(head.key) + 1, text_size = strlen(buf_text(&trailer.text)) + 1;
    size_t terms_size = head.term_count * sizeof *trailer.terms;
    struct part *part = xmalloc(sizeof *part + head.size + key_size + text_size + terms_size);
    *part = head;
    uint8_t *end = part->bytes + protobuf_c_message_pack(message, part->bytes);
    part->key = memcpy(end, head.key, key_size);
    part->text = memcpy(end + key_size, buf_text(&trailer.text), text_size);
    buf_free(&trailer.text);
    memcpy(end + key_size + text_size, trailer.terms, terms_size);
    return part;
}

struct part *part_copy(const struct part *part)
{
    size_t size =
        (size_t)(terms_of(part) - (const uint8_t *)part) + part->term_count * sizeof(uint64_t);
    struct part *copy = memcpy(xmalloc(size), part, size);
    copy->key = (const char *)copy->bytes + copy->size;
    copy->text = copy->key + strlen(copy->key) + 1;
    copy->views = NULL;
    return copy;
}

uint64_t part_term(const struct part *part, size_t index)
{
    uint64_t term;
    memcpy(&term, terms_of(part) + index * sizeof term, sizeof term);
    return term;
}

bool part_terms_equal(const struct part *a, const struct part *b)
{
    size_t count = a ? a->term_count : 0;
    return count == (b ? b->term_count : 0) &&
           (!count || memcmp(terms_of(a), terms_of(b), count * sizeof(uint64_t)) == 0);
}

void part_add_as_field(struct buf *out, enum part_kind kind, const void *bytes, size_t size)
{
    wire_add_tag(out, PART_FIELD_OFFSET + kind, WIRE_BYTES);
    wire_add_varint(out, size);
    buf_add(out, bytes, size);
}

void part_free(struct part *part)
{
    for (struct view *view = part ? part->views : NULL, *next; view; view = next) {
        next = view->next;
        free(view);
    }
    free(part);
}

void *part_unpack(const struct part *part, struct arena *arena)
{
    return must(message_unpack(part_type(part->kind), part->bytes, part->size, arena));
}

const char *part_text_field(const struct part *part, uint32_t number, struct arena *arena)
{
    struct wire_reader reader = {part->bytes, part->bytes + part->size};
    struct wire_field field;
    struct error ignored;
    while (reader.at < reader.end && wire_read(&reader, &field, &ignored))
        if (field.number == number)
            return memcpy(arena_alloc(arena, field.size + 1), field.bytes, field.size);
    return "";
}

bool part_equal(const struct part *a, const struct part *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

bool status_is_final(enum part_kind kind, int status)
{
    return status >= (kind == PART_RUN ? (int)RUN_STATUS(FINISHED) : (int)ATTEMPT_STATUS(FINISHED));
}

bool part_has_ended(const struct part *part)
{
    return status_is_final(part->kind, part->status);
}

const char *status_name(enum part_kind kind, int status)
{
    return enum_name(
        kind == PART_RUN ? RUN_SUBTYPE(run_status) : ATTEMPT_SUBTYPE(run_attempt_status), status);
}
