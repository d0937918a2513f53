#include "documents.h"

#include "base/json_in.h"
#include "base/json_split.h"
#include "base/text.h"
#include "codec/codec.h"
#include "codec/wire.h"

enum { VERSION_TAG = 0x08, REVISION_TAG = 0x10, TIME_TAG = 0x18 };

static bool is_protobuf(const char *bytes, size_t size)
{
    return size > 2 && bytes[0] == VERSION_TAG &&
           (bytes[2] == REVISION_TAG || bytes[2] == TIME_TAG);
}

static bool mentions(struct json_span span, const char *key)
{
    return memmem(span.at, (size_t)(span.end - span.at), key, strlen(key)) != NULL;
}

static struct json_span json_of(const char *bytes, size_t size)
{
    text_skip_bom(&bytes, &size);
    struct json_span span = {bytes, bytes + size};
    json_span_trim(&span);
    return span;
}

bool document_starts(const char *bytes, size_t size)
{
    if (is_protobuf(bytes, size))
        return true;
    struct json_span json = json_of(bytes, size);
    return json.at < json.end && *json.at == '{' &&
           ((mentions(json, "\"format_version\"") && mentions(json, "\"runs\"")) ||
            (mentions(json, "\"is_final\"") && mentions(json, "\"attempt\"")));
}

static bool append(struct diagnoses *diagnoses, Diagnosis *diagnosis, struct arena *arena)
{
    /* The list doubles whenever its count is a power of two. */
    size_t count = diagnoses->count;
    if (!(count & (count - 1))) {
        Diagnosis **items = arena_array(arena, 2 * count + 1, sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = diagnoses->items[i];
        diagnoses->items = items;
    }
    diagnoses->items[diagnoses->count++] = diagnosis;
    return diagnosis != NULL;
}

static bool read_protobuf(const struct buf *file, struct decoder *decoder,
                          struct diagnoses *diagnoses, struct error *err)
{
    uint32_t wanted =
        protobuf_c_message_descriptor_get_field_by_name(OUR_TYPE(snapshot), "diagnoses")->id;
    const uint8_t *bytes = (const uint8_t *)file->data;
    for (struct wire_reader reader = {bytes, bytes + file->size}; reader.at < reader.end;) {
        struct wire_field field;
        if (!wire_read(&reader, &field, err))
            return false;
        if (field.number != wanted || field.type != WIRE_BYTES)
            continue;
        Diagnosis *diagnosis =
            codec_from_bytes(decoder, OUR_TYPE(diagnosis), field.bytes, field.size, err);
        if (!append(diagnoses, diagnosis, decoder->arena))
            return false;
    }
    return true;
}

static bool read_json_diagnosis(struct json_span text, struct decoder *decoder,
                                struct diagnoses *diagnoses, struct error *err)
{
    json_t *json = json_in_parse(text.at, (size_t)(text.end - text.at), err);
    if (!json)
        return false;
    Diagnosis *diagnosis = codec_from_json(decoder, OUR_TYPE(diagnosis), STYLE_RECORD, json, err);
    json_decref(json);
    return append(diagnoses, diagnosis, decoder->arena);
}

/* A snapshot may be too large to parse whole, and only one of its lists is wanted. */
static bool read_json(struct json_span whole, struct decoder *decoder, struct diagnoses *diagnoses,
                      struct error *err)
{
    struct json_span members = whole, member, key, item;
    if (!json_split_open(&members, '{'))
        return fail(err, ERR_MALFORMED, "expected one whole JSON object");
    bool is_snapshot = false;
    while (json_split_next(&members, ',', &member) && json_split_next(&member, ':', &key)) {
        is_snapshot |= json_span_is(key, "\"format_version\"");
        if (!json_span_is(key, "\"diagnoses\"") || !json_split_open(&member, '['))
            continue;
        while (json_split_next(&member, ',', &item))
            if (!read_json_diagnosis(item, decoder, diagnoses, err))
                return false;
    }
    return is_snapshot || read_json_diagnosis(whole, decoder, diagnoses, err);
}

bool document_read(struct buf *file, struct arena *arena, struct diagnoses *diagnoses,
                   struct error *err)
{
    struct decoder decoder = {.arena = arena, .skips_unknown = true};
    if (is_protobuf(file->data, file->size))
        return read_protobuf(file, &decoder, diagnoses, err);
    return read_json(json_of(buf_text(file), file->size), &decoder, diagnoses, err);
}
