/* An error starts as ": expected ...", and each level puts its own key or index in front. */
#include <ctype.h>

#include "base/encoding.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "canonical.h"
#include "codec/codec.h"
#include "config.h"
#include "shape.h"

struct reader {
    struct decoder *decoder;
    struct arena *arena;
    bool is_record;
    struct error *err;
    size_t config_values, map_entries;
};

static bool read_field(struct reader *reader, ProtobufCMessage *message, const Field *field,
                       json_t *json);

static bool mismatch(struct reader *reader, const char *expected, const json_t *got)
{
    return json_in_mismatch("", expected, got, reader->err);
}

static bool read_enum(struct reader *reader, const ProtobufCEnumDescriptor *type, json_t *json,
                      int *value)
{
    const char *name = json_in_text(json);
    int64_t number;
    bool is_number = !reader->is_record && json_in_int(json, 0, INT32_MAX, &number);
    *value = is_number ? (int)number : name ? enum_value(type, name) : -1;
    if (protobuf_c_enum_descriptor_get_value(type, *value))
        return true;
    if (reader->decoder->skips_unknown && (name || is_number)) {
        reader->decoder->skipped++;
        *value = 0;
        return true;
    }
    AUTO_BUF struct buf names = {0};
    for (unsigned i = 1; i < type->n_values; i++)
        buf_printf(&names, "%s%s", i == 1 ? "one of " : ", ", type->values[i].name);
    return mismatch(reader, buf_text(&names), json);
}

static bool read_bytes(struct reader *reader, json_t *json, ProtobufCBinaryData *bytes)
{
    const char *text = json_in_text(json);
    AUTO_BUF struct buf decoded = {0};
    if (!text || !(reader->is_record ? hex_decode : base64_decode)(&decoded, text))
        return mismatch(reader, reader->is_record ? "an even number of hex digits" : "base64",
                        json);
    bytes->len = decoded.size;
    bytes->data = (uint8_t *)arena_strndup(reader->arena, buf_text(&decoded), decoded.size);
    return true;
}

/* Protobuf's JSON form allows lowerCamelCase names too. */
static const Field *find_export_field(const MessageType *type, const char *key)
{
    AUTO_BUF struct buf name = {0};
    for (; *key; key++) {
        if (isupper((unsigned char)*key))
            buf_putc(&name, '_');
        buf_putc(&name, (char)tolower((unsigned char)*key));
    }
    return protobuf_c_message_descriptor_get_field_by_name(type, buf_text(&name));
}

static bool read_member(struct reader *reader, ProtobufCMessage *message, const char *key,
                        json_t *json)
{
    const MessageType *type = message->descriptor;
    const Field *field = reader->is_record ? shape_find_field(type, key, json_is_array(json))
                                           : find_export_field(type, key);
    if (!field) {
        if (reader->is_record && shape_is_added_key(type, key))
            return true;
        reader->decoder->skipped++;
        return reader->decoder->skips_unknown || fail(reader->err, ERR_MALFORMED, ": unknown key");
    }
    return json_is_null(json) || read_field(reader, message, field, json);
}

static bool read_message(struct reader *reader, const MessageType *type, json_t *json, void **item)
{
    enum message_shape shape = reader->is_record ? shape_of_message(type) : SHAPE_OBJECT;
    if (shape == SHAPE_OBJECT && !json_is_object(json))
        return mismatch(reader, "an object", json);
    if (type == CONFIG_TYPE) {
        reader->config_values += config_count_values(json);
        if (reader->config_values > MAX_CONFIG_VALUES)
            return fail(reader->err, ERR_TOO_LARGE,
                        ": a record's configs may hold %d values in all", MAX_CONFIG_VALUES);
        *item = config_from_json(json, reader->arena);
        return true;
    }

    ProtobufCMessage *message = *item = message_new(type, reader->arena);
    if (shape == SHAPE_UNWRAPPED)
        return read_field(reader, message, &type->fields[0], json);
    if (shape == SHAPE_WORD_ALL)
        return text_equal(json_in_text(json), "all") || mismatch(reader, "\"all\" or a list", json);
    if (shape == SHAPE_PAIR) {
        if (json_array_size(json) != 2)
            return fail(reader->err, ERR_MALFORMED, ": expected a number or [min, max]");
        return read_field(reader, message, &type->fields[0], json_array_get(json, 0)) &&
               read_field(reader, message, &type->fields[1], json_array_get(json, 1));
    }

    const char *key;
    json_t *member;
    json_object_foreach (json, key, member)
        if (!read_member(reader, message, key, member))
            return fail_within(reader->err, ".%.100s", key);
    return true;
}

static bool read_item(struct reader *reader, const Field *field, json_t *json, void *item)
{
    int64_t number;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        if (!json_in_int(json, INT32_MIN, INT32_MAX, &number))
            return mismatch(reader, "a 32-bit integer", json);
        *(int32_t *)item = (int32_t)number;
        return true;
    case PROTOBUF_C_TYPE_UINT32:
        if (!json_in_int(json, 0, UINT32_MAX, &number))
            return mismatch(reader, "an unsigned 32-bit integer", json);
        *(uint32_t *)item = (uint32_t)number;
        return true;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        return json_in_int(json, INT64_MIN, INT64_MAX, item) ||
               mismatch(reader, "a 64-bit integer", json);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return json_in_uint(json, UINT64_MAX, item) ||
               mismatch(reader, "an unsigned 64-bit integer", json);
    case PROTOBUF_C_TYPE_DOUBLE:
        return json_in_double(json, item) || mismatch(reader, "a number", json);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)item = json_is_true(json);
        return json_is_boolean(json) || mismatch(reader, "true or false", json);
    case PROTOBUF_C_TYPE_ENUM:
        return read_enum(reader, field->descriptor, json, item);
    case PROTOBUF_C_TYPE_STRING:
        *(char **)item = arena_strdup(reader->arena, json_in_text(json));
        return *(char **)item || mismatch(reader, "a string", json);
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(reader, json, item);
    default:
        return read_message(reader, field->descriptor, json, item);
    }
}

static void make_items(struct reader *reader, ProtobufCMessage *message, const Field *field,
                       size_t count)
{
    *field_length(message, field) = count;
    *(void **)field_member(message, field) =
        arena_array(reader->arena, count, field_item_size(field));
}

static bool read_map(struct reader *reader, ProtobufCMessage *message, const Field *field,
                     json_t *json)
{
    if (!json_is_object(json))
        return mismatch(reader, "an object", json);
    reader->map_entries += json_object_size(json);
    if (reader->map_entries > MAX_MAP_ENTRIES)
        return fail(reader->err, ERR_TOO_LARGE,
                    ": a record's resources, labels and other maps may hold %d entries in all",
                    MAX_MAP_ENTRIES);
    make_items(reader, message, field, json_object_size(json));

    const MessageType *entry_type = field->descriptor;
    size_t index = 0;
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        ProtobufCMessage *entry = message_new(entry_type, reader->arena);
        *(void **)field_item(message, field, index++) = entry;
        *(char **)field_member(entry, &entry_type->fields[0]) = arena_strdup(reader->arena, key);
        if (!read_field(reader, entry, &entry_type->fields[1], value))
            return fail_within(reader->err, ".%.100s", key);
    }
    return true;
}

static bool read_field(struct reader *reader, ProtobufCMessage *message, const Field *field,
                       json_t *json)
{
    if (field_is_map(field))
        return read_map(reader, message, field, json);
    if (!field_is_repeated(field)) {
        if (!read_item(reader, field, json, field_member(message, field)))
            return false;
        if (field_is_oneof(field))
            *field_case(message, field) = field->id;
        return true;
    }

    if (!json_is_array(json))
        return mismatch(reader, "a list", json);
    if (message->descriptor == ATTEMPT_TYPE && json_array_size(json) > MAX_WORKERS)
        return fail(reader->err, ERR_TOO_LARGE, ": an attempt may have %d workers at most",
                    MAX_WORKERS);
    make_items(reader, message, field, json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!read_item(reader, field, json_array_get(json, i), field_item(message, field, i)))
            return fail_within(reader->err, "[%zu]", i);
    return true;
}

void *codec_from_json(struct decoder *decoder, const MessageType *type, enum json_style style,
                      json_t *json, struct error *err)
{
    struct reader reader = {.decoder = decoder,
                            .arena = decoder->arena,
                            .is_record = style != STYLE_EXPORT,
                            .err = err};
    void *message = NULL;
    if (read_message(&reader, type, json, &message))
        return make_canonical(message, decoder->arena, err) ? message : NULL;

    size_t lead = *err->detail == '.' ? 1 : 2;
    memmove(err->detail, err->detail + lead, strlen(err->detail + lead) + 1);
    return NULL;
}
