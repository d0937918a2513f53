/* Protobuf's wire format, one field at a time. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct wire_reader {
    const uint8_t *at, *end;
};

struct wire_field {
    uint32_t number;
    enum wire_type type;
    uint64_t varint;      /* WIRE_VARINT */
    const uint8_t *bytes; /* the value as sent, without its tag or length */
    size_t size;
};

/* Call while at < end. */
bool wire_read(struct wire_reader *reader, struct wire_field *field, struct error *err);

/* Reads a value that has no tag, as in a packed list. The caller sets `field->type`. */
bool wire_read_value(struct wire_reader *reader, struct wire_field *field);

void wire_add_varint(struct buf *out, uint64_t value);
void wire_add_tag(struct buf *out, uint32_t number, enum wire_type type);
