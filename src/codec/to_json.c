#include <ctype.h>
#include <math.h>

#include "base/encoding.h"
#include "base/json_out.h"
#include "base/text.h"
#include "codec/codec.h"
#include "config.h"
#include "shape.h"

static bool is_export(enum json_style style)
{
    return style == STYLE_EXPORT || style == STYLE_EXPORT_2;
}

static void write_enum(struct buf *out, const Field *field, int value, enum json_style style)
{
    const ProtobufCEnumDescriptor *type = field->descriptor;
    const char *name = enum_name(type, value);
    json_out_text(out, !name && is_export(style) ? type->values[0].name : name);
}

static void write_double(struct buf *out, double number, enum json_style style)
{
    if (is_export(style) && !isfinite(number))
        json_out_text(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    else
        json_out_double(out, number);
}

static void write_item(struct buf *out, const Field *field, const void *item, enum json_style style)
{
    const ProtobufCBinaryData *bytes = item;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        json_out_int(out, *(const int32_t *)item);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        json_out_uint(out, *(const uint32_t *)item);
        break;
    case PROTOBUF_C_TYPE_INT64: /* only our own messages have these, and they are never exported */
    case PROTOBUF_C_TYPE_SFIXED64:
        json_out_int(out, *(const int64_t *)item);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        if (!is_export(style)) {
            json_out_uint(out, *(const uint64_t *)item);
            break;
        }
        json_out_open(out, '"');
        buf_add_uint(out, *(const uint64_t *)item);
        buf_putc(out, '"');
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_double(out, *(const double *)item, style);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        json_out_bool(out, *(const protobuf_c_boolean *)item);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_enum(out, field, *(const int *)item, style);
        break;
    case PROTOBUF_C_TYPE_STRING:
        json_out_text(out, *(char *const *)item);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        json_out_open(out, '"');
        (is_export(style) ? base64_encode : hex_encode)(out, bytes->data, bytes->len);
        buf_putc(out, '"');
        break;
    default:
        codec_to_json(out, *(void *const *)item, style);
    }
}

static void write_field(struct buf *out, const ProtobufCMessage *message, const Field *field,
                        enum json_style style)
{
    if (!field_is_repeated(field)) {
        write_item(out, field, field_member(message, field), style);
        return;
    }
    bool is_map = field_is_map(field);
    json_out_open(out, is_map ? '{' : '[');
    for (size_t i = 0; i < field_count(message, field); i++) {
        const void *item = field_item(message, field, i);
        if (!is_map) {
            write_item(out, field, item, style);
            continue;
        }
        const ProtobufCMessage *entry = *(void *const *)item;
        json_out_key(out, *(char **)field_member(entry, &entry->descriptor->fields[0]));
        write_field(out, entry, &entry->descriptor->fields[1], style);
    }
    buf_putc(out, is_map ? '}' : ']');
}

static void write_record_member(struct buf *out, const ProtobufCMessage *message,
                                const Field *field, enum json_style style)
{
    const struct field_shape *shape = shape_of_field(message->descriptor, field);
    bool is_summary = style == STYLE_SUMMARY || style == STYLE_PUBLIC;
    if ((shape->traits & SHAPE_HIDDEN && style != STYLE_WHOLE) ||
        (shape->traits & SHAPE_NOT_IN_SUMMARY && is_summary) ||
        (style == STYLE_SPARSE && !field_count(message, field)))
        return;

    bool is_set = field_is_repeated(field) || field_count(message, field);
    /* Two fields share this key. The one that is set writes it, or else one of them writes null. */
    if (shape->key && !is_set && (*field_case(message, field) || shape->traits & SHAPE_TAKES_LIST))
        return;

    json_out_key(out, shape->key ? shape->key : field->name);
    size_t value_at = out->size;
    if (is_set && !(shape->traits & SHAPE_PRIVATE && style == STYLE_PUBLIC))
        write_field(out, message, field, style);
    else
        json_out_null(out);
    for (size_t at = value_at; shape->traits & SHAPE_LOWER_CASE && at < out->size; at++)
        out->data[at] = (char)tolower(out->data[at]);
}

static void write_export_member(struct buf *out, const ProtobufCMessage *message,
                                const Field *field, enum json_style style)
{
    bool is_schema_2 = style == STYLE_EXPORT_2;
    if ((!field_is_repeated(field) && !field_count(message, field)) ||
        (is_schema_2 && shape_of_field(message->descriptor, field)->traits & SHAPE_NOT_IN_SCHEMA_2))
        return;
    json_out_key(out, field->name);
    if (is_schema_2 && text_equal(field->name, "schema_version"))
        json_out_uint(out, 2);
    else
        write_field(out, message, field, style);
}

static void write_object(struct buf *out, const ProtobufCMessage *message, enum json_style style)
{
    const MessageType *type = message->descriptor;
    json_out_open(out, '{');
    for (unsigned at = 0; at < type->n_fields; at++) {
        const Field *field = &type->fields[at];
        if (is_export(style))
            write_export_member(out, message, field, style);
        else
            write_record_member(out, message, field, style);
    }
    if (style == STYLE_DASHBOARD && type == ATTEMPT_SUBTYPE(train_worker))
        buf_puts(out, ",\"processStats\":null,\"gpus\":[]");
    buf_putc(out, '}');
}

void codec_to_json(struct buf *out, const ProtobufCMessage *message, enum json_style style)
{
    const MessageType *type = message->descriptor;
    if (type == CONFIG_TYPE) {
        config_to_json(out, (const Config *)message);
        return;
    }
    switch (is_export(style) ? SHAPE_OBJECT : shape_of_message(type)) {
    case SHAPE_OBJECT:
        write_object(out, message, style);
        break;
    case SHAPE_UNWRAPPED:
        write_field(out, message, &type->fields[0], style);
        break;
    case SHAPE_PAIR:
        json_out_open(out, '[');
        write_field(out, message, &type->fields[0], style);
        write_field(out, message, &type->fields[1], style);
        buf_putc(out, ']');
        break;
    case SHAPE_WORD_ALL:
        json_out_text(out, "all");
        break;
    }
}
