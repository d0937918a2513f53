#include "runs/snapshot.h"

#include <inttypes.h>

#include "base/json_in.h"
#include "base/json_split.h"
#include "base/text.h"
#include "codec/wire.h"
#include "runs/render.h"

enum { SNIFFED_BYTES = 64 };

struct file_kind file_kind_of(const char *bytes, size_t size)
{
    static const struct {
        const char *magic, *encoding, *decoder;
    } encodings[] = {
        {"\x1f\x8b", "compressed with gzip", "zcat"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"},
        {"\xfd\x37\x7a\x58\x5a", "compressed with xz", "xzcat"},
        {"BZh91AY", "compressed with bzip2", "bzcat"},
        {"\xff\xfe", "UTF-16", "iconv -f UTF-16 -t UTF-8"},
        {"\xfe\xff", "UTF-16", "iconv -f UTF-16 -t UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (size >= strlen(encodings[i].magic) &&
            memcmp(bytes, encodings[i].magic, strlen(encodings[i].magic)) == 0)
            return (struct file_kind){FILE_ENCODED, encodings[i].encoding, encodings[i].decoder};
    if (size > 2 && bytes[0] == FORMAT_VERSION_FIELD << 3 &&
        (bytes[2] == REVISION_FIELD << 3 || bytes[2] == TAKEN_AT_FIELD << 3))
        return (struct file_kind){.type = FILE_PROTOBUF};
    text_skip_bom(&bytes, &size);
    struct json_span json = {bytes, bytes + size};
    json_span_trim(&json);
    if (json.at < json.end && *json.at == '{')
        return (struct file_kind){.type = FILE_JSON};
    for (size_t i = 0; i < size && i < SNIFFED_BYTES; i++)
        if ((unsigned char)bytes[i] < ' ' && (!bytes[i] || !strchr("\t\r\n", bytes[i])))
            return (struct file_kind){.type = FILE_BINARY};
    return (struct file_kind){.type = FILE_TEXT};
}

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

/* `message` is NULL if decoding it failed. */
static bool visit(struct snapshot_walk *walk, enum part_kind kind, size_t index, void *message,
                  const struct decoder *decoder, struct error *err)
{
    walk->skipped_fields += decoder->skipped;
    return (message && walk->visit(walk->context, kind, message, err)) ||
           fail_within(err, "%s[%zu]: ", list_name(kind), index);
}

static bool is_part_field(uint32_t number)
{
    return number >= PART_FIELD_OFFSET && number < PART_FIELD_OFFSET + PART_KINDS;
}

static struct wire_reader wire_of(const char *bytes, size_t size)
{
    return (struct wire_reader){(const uint8_t *)bytes, (const uint8_t *)bytes + size};
}

bool snapshot_check(const char *bytes, size_t size, struct error *err)
{
    struct wire_reader reader = wire_of(bytes, size);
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

static bool walk_protobuf(struct snapshot_walk *walk, struct wire_reader whole, struct error *err)
{
    struct wire_field field;
    size_t counts[PART_KINDS] = {0};
    while (whole.at < whole.end && wire_read(&whole, &field, err)) {
        walk->skipped_fields +=
            !protobuf_c_message_descriptor_get_field(OUR_TYPE(snapshot), field.number);
        if (!is_part_field(field.number))
            continue;
        enum part_kind kind = field.number - PART_FIELD_OFFSET;
        if (field.type != WIRE_BYTES)
            return fail(err, ERR_MALFORMED, "%s: expected messages", list_name(kind));
        if (!(walk->kinds >> kind & 1))
            continue;
        AUTO_ARENA struct arena arena = {0};
        struct decoder decoder = {.arena = &arena};
        void *message = codec_from_bytes(&decoder, part_type(kind), field.bytes, field.size, err);
        if (!visit(walk, kind, counts[kind]++, message, &decoder, err))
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

static bool walk_json_list(struct snapshot_walk *walk, enum part_kind kind, struct json_span list,
                           struct error *err)
{
    if (!json_split_open(&list, '['))
        return fail(err, ERR_MALFORMED, "%s: expected a list", list_name(kind));
    struct json_span item;
    for (size_t index = 0; walk->kinds >> kind & 1 && json_split_next(&list, ',', &item); index++) {
        AUTO_ARENA struct arena arena = {0};
        struct decoder decoder = {.arena = &arena, .skips_unknown = true};
        json_auto_t *json = parse_span(item, err);
        void *message =
            json ? codec_from_json(&decoder, part_type(kind), STYLE_RECORD, json, err) : NULL;
        if (!visit(walk, kind, index, message, &decoder, err))
            return false;
    }
    return true;
}

static bool walk_json(struct snapshot_walk *walk, struct json_span members,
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
            if (!walk_json_list(walk, field->id - PART_FIELD_OFFSET, value, err))
                return false;
            continue;
        }
        json_auto_t *unused = parse_span(value, err);
        if (!unused)
            return fail_within(err, "%.100s: ", json_in_text(key));
        walk->skipped_fields += !field;
    }
    return true;
}

static bool open_json(const char *bytes, size_t size, struct json_span *members,
                      struct json_span *version)
{
    text_skip_bom(&bytes, &size);
    *members = (struct json_span){bytes, bytes + size};
    return json_split_open(members, '{') && find_member(*members, "format_version", version);
}

bool snapshot_is_json(const char *bytes, size_t size)
{
    struct json_span members, version;
    return open_json(bytes, size, &members, &version);
}

bool snapshot_walk(struct snapshot_walk *walk, const char *bytes, size_t size, struct error *err)
{
    struct json_span members, version;
    if (open_json(bytes, size, &members, &version))
        return walk_json(walk, members, version, err);
    return snapshot_check(bytes, size, err) && walk_protobuf(walk, wire_of(bytes, size), err);
}
