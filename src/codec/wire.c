#include "codec/wire.h"

enum { LARGEST_FIELD_NUMBER = (1 << 29) - 1 };

static bool read_varint(struct wire_reader *reader, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool wire_read_value(struct wire_reader *reader, struct wire_field *field)
{
    uint64_t size;
    field->bytes = reader->at;
    if (field->type == WIRE_VARINT) {
        bool is_whole = read_varint(reader, &field->varint);
        field->size = (size_t)(reader->at - field->bytes);
        return is_whole;
    }
    if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
        size = field->type == WIRE_FIXED64 ? 8 : 4;
    else if (field->type != WIRE_BYTES || !read_varint(reader, &size))
        return false;
    if (size > (uint64_t)(reader->end - reader->at))
        return false;
    field->bytes = reader->at;
    field->size = (size_t)size;
    reader->at += size;
    return true;
}

static bool read_field(struct wire_reader *reader, struct wire_field *field)
{
    uint64_t tag;
    if (!read_varint(reader, &tag) || !(tag >> 3) || tag >> 3 > LARGEST_FIELD_NUMBER)
        return false;
    *field = (struct wire_field){.number = (uint32_t)(tag >> 3), .type = tag & 7};
    return wire_read_value(reader, field);
}

bool wire_read(struct wire_reader *reader, struct wire_field *field, struct error *err)
{
    return read_field(reader, field) ||
           fail(err, ERR_MALFORMED, "the protobuf is malformed or cut short");
}

void wire_add_varint(struct buf *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buf_putc(out, (char)(value | 0x80));
    buf_putc(out, (char)value);
}

void wire_add_tag(struct buf *out, uint32_t number, enum wire_type type)
{
    wire_add_varint(out, (uint64_t)number << 3 | type);
}
