/* Each record is decoded by itself, so an import needs little memory beyond what it stores. */
#include "runs/import.h"

#include <inttypes.h>

#include "base/json_in.h"
#include "base/json_split.h"
#include "base/text.h"
#include "codec/wire.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/render.h"

enum { SNIFFED_BYTES = 64 };

static bool check_version(uint64_t version, struct error *err)
{
    if (version > SNAPSHOT_FORMAT_VERSION)
        return fail(err, ERR_MALFORMED,
                    "format_version: the snapshot has format %" PRIu64
                    ", and this release reads up to %d; use a newer rollcall",
                    version, SNAPSHOT_FORMAT_VERSION);
    return version || fail(err, ERR_MALFORMED, "format_version: missing, so this is no snapshot");
}

static const char *list_name(enum part_kind kind)
{
    return protobuf_c_message_descriptor_get_field(OUR_TYPE(snapshot), PART_FIELD_OFFSET + kind)
        ->name;
}

void import_note_run(struct import *import, const char *id)
{
    buf_add(&import->run_ids, id, strlen(id) + 1);
}

void import_reset_leases(const struct import *import)
{
    const struct buf *ids = &import->run_ids;
    for (size_t at = 0; at < ids->size; at += strlen(ids->data + at) + 1) {
        struct run *run = store_find(import->store, ids->data + at);
        if (run)
            lease_reset(run);
    }
}

void import_free(struct import *import)
{
    buf_free(&import->run_ids);
}

/* `message` is NULL if decoding it failed. */
static bool merge(struct import *import, enum part_kind kind, size_t index, void *message,
                  const struct decoder *decoder, struct error *err)
{
    if (!message || !(kind == PART_HISTORY ? history_merge(import->store, message, err)
                                           : store_put(import->store, message, err) != NULL))
        return fail_within(err, "%s[%zu]: ", list_name(kind), index);
    import_note_run(import, part_run_id_of(message));
    import->runs += kind == PART_RUN;
    import->attempts += kind == PART_ATTEMPT;
    import->skipped_fields += decoder->skipped;
    return true;
}

static bool is_part_field(uint32_t number)
{
    return number >= PART_FIELD_OFFSET && number < PART_FIELD_OFFSET + PART_KINDS;
}

bool snapshot_check(struct wire_reader reader, struct error *err)
{
    uint64_t version = 0, promised = 0, records = 0;
    bool has_whole_head = false;
    for (struct wire_field field; reader.at < reader.end;) {
        if (!wire_read(&reader, &field, err))
            return false;
        if (field.number == FORMAT_VERSION_FIELD)
            version = field.varint;
        if (field.number == REVISION_FIELD && field.type == WIRE_BYTES &&
            version == RAY_SCHEMA_VERSION)
            return fail(err, ERR_MALFORMED,
                        "this is one of Ray's records, and no snapshot of them");
        /* A program that edits a snapshot writes the count last, and may leave it stale. */
        if (field.number == RECORD_COUNT_FIELD && !records)
            promised = field.varint;
        has_whole_head |= field.number >= TAKEN_AT_FIELD && field.number != RECORD_COUNT_FIELD;
        records += field.number >= PART_FIELD_OFFSET && field.number < RECORD_COUNT_FIELD;
    }
    if (!check_version(version, err))
        return false;
    if (!has_whole_head)
        return fail(err, ERR_MALFORMED, "the snapshot is cut short: it ends before taken_at_ns");
    return records >= promised ||
           fail(err, ERR_MALFORMED,
                "the snapshot is cut short: record_count is %" PRIu64 ", but it holds %" PRIu64,
                promised, records);
}

static bool import_protobuf(struct import *import, struct wire_reader whole, struct error *err)
{
    if (!snapshot_check(whole, err))
        return false;
    struct wire_field field;
    size_t counts[PART_KINDS] = {0};
    while (whole.at < whole.end && wire_read(&whole, &field, err)) {
        import->skipped_fields +=
            !protobuf_c_message_descriptor_get_field(OUR_TYPE(snapshot), field.number);
        if (!is_part_field(field.number))
            continue;
        enum part_kind kind = field.number - PART_FIELD_OFFSET;
        if (field.type != WIRE_BYTES)
            return fail(err, ERR_MALFORMED, "%s: expected messages", list_name(kind));
        AUTO_ARENA struct arena arena = {0};
        struct decoder decoder = {.arena = &arena};
        void *message = codec_from_bytes(&decoder, part_type(kind), field.bytes, field.size, err);
        if (!merge(import, kind, counts[kind]++, message, &decoder, err))
            return false;
    }
    return true;
}

static json_t *parse_span(struct json_span span, struct error *err)
{
    return json_in_parse_export(span.at, (size_t)(span.end - span.at), err);
}

static bool find_member(struct json_span members, const char *name, struct json_span *value)
{
    AUTO_FREE char *quoted = xasprintf("\"%s\"", name);
    struct json_span key;
    while (json_split_next(&members, ',', value))
        if (json_split_next(value, ':', &key) && json_span_is(key, quoted))
            return true;
    return false;
}

static bool import_json_list(struct import *import, enum part_kind kind, struct json_span list,
                             struct error *err)
{
    if (!json_split_open(&list, '['))
        return fail(err, ERR_MALFORMED, "%s: expected a list", list_name(kind));
    struct json_span item;
    for (size_t index = 0; json_split_next(&list, ',', &item); index++) {
        AUTO_ARENA struct arena arena = {0};
        struct decoder decoder = {.arena = &arena, .skips_unknown = true};
        json_auto_t *json = parse_span(item, err);
        void *message =
            json ? codec_from_json(&decoder, part_type(kind), STYLE_RECORD, json, err) : NULL;
        if (!merge(import, kind, index, message, &decoder, err))
            return false;
    }
    return true;
}

static bool import_json(struct import *import, struct json_span members,
                        struct json_span version_text, struct error *err)
{
    json_auto_t *given = parse_span(version_text, err);
    uint64_t version;
    if (!json_in_uint(given, UINT64_MAX, &version))
        return json_in_mismatch("format_version", "a whole number", given, err);
    if (!check_version(version, err))
        return false;

    struct json_span value, key_text;
    while (json_split_next(&members, ',', &value)) {
        json_auto_t *key =
            json_split_next(&value, ':', &key_text) ? parse_span(key_text, err) : NULL;
        if (!json_in_text(key))
            return fail(err, ERR_MALFORMED, "invalid JSON: expected a key of the snapshot");
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(OUR_TYPE(snapshot), json_in_text(key));
        if (field && is_part_field(field->id)) {
            if (!import_json_list(import, field->id - PART_FIELD_OFFSET, value, err))
                return false;
            continue;
        }
        json_auto_t *unused = parse_span(value, err);
        if (!unused)
            return fail_within(err, "%.100s: ", json_in_text(key));
        import->skipped_fields += !field;
    }
    return true;
}

static bool import_log(struct import *import, const char *at, const char *end, struct error *err)
{
    for (size_t number = 1; at < end; number++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *line_end = newline ? newline : end;
        if (!import_log_line(import, at, (size_t)(line_end - at), err))
            return fail_within(err, "line %zu: ", number);
        at = line_end + !!newline;
    }
    return true;
}

static bool looks_binary(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && i < SNIFFED_BYTES && bytes[0] != '{'; i++)
        if ((unsigned char)bytes[i] < ' ' && (!bytes[i] || !strchr("\t\r\n", bytes[i])))
            return true;
    return false;
}

bool import_any(struct import *import, const char *bytes, size_t size, struct error *err)
{
    if (!size)
        return fail(err, ERR_MALFORMED, "the body is empty; expected a snapshot or an export log");
    if (size >= 2 && memcmp(bytes, "\x1F\x8B", 2) == 0)
        return fail(err, ERR_MALFORMED, "the body is compressed with gzip; gunzip it first");
    if (size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0))
        return fail(err, ERR_MALFORMED, "line 1: the text is UTF-16; send UTF-8");
    if (looks_binary(bytes, size)) {
        const uint8_t *start = (const uint8_t *)bytes;
        return import_protobuf(import, (struct wire_reader){start, start + size}, err);
    }
    text_skip_bom(&bytes, &size);
    struct json_span members = {bytes, bytes + size}, version;
    if (json_split_open(&members, '{') && find_member(members, "format_version", &version))
        return import_json(import, members, version, err);
    return import_log(import, bytes, bytes + size, err);
}
