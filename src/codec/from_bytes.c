/*
 * protobuf-c trusts its input: it recurses without limit, cuts strings at NUL, and keeps broken
 * UTF-8 and unknown enum values. So untrusted bytes are first copied, checked and mended.
 */
#include "base/limits.h"
#include "base/text.h"
#include "canonical.h"
#include "codec/codec.h"
#include "codec/wire.h"
#include "field.h"

enum {
    MAX_MESSAGE_DEPTH = 100,
    MAX_FIELDS = 4 * MAX_JSON_VALUES, /* a config's member is an entry, a key, a value and a kind */
    MAX_MESSAGE_BYTES = 128 * MIB,    /* once unpacked */
    LENGTH_BYTES = 5,
};

struct cleaner {
    struct decoder *decoder;
    struct buf out;
    size_t fields, unpacked_bytes;
};

/* A varint may be padded, so a length can be filled in after what it measures. */
static void fill_length(struct buf *out, size_t at)
{
    size_t length = out->size - at - LENGTH_BYTES;
    for (size_t i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        out->data[at + i] = (char)((length & 0x7F) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

static bool is_known(const Field *field, const struct wire_field *sent)
{
    if (!field || field->type != PROTOBUF_C_TYPE_ENUM)
        return field;
    return sent->varint <= INT32_MAX &&
           protobuf_c_enum_descriptor_get_value(field->descriptor, (int)sent->varint);
}

static bool clean(struct cleaner *cleaner, const MessageType *type, struct wire_reader reader,
                  int depth, struct error *err)
{
    if (depth > MAX_MESSAGE_DEPTH)
        return fail(err, ERR_MALFORMED,
                    "the protobuf is nested more than %d messages deep; a config may be %d levels "
                    "deep",
                    MAX_MESSAGE_DEPTH, MAX_CONFIG_DEPTH);
    cleaner->unpacked_bytes += type->sizeof_message;

    struct buf *out = &cleaner->out;
    while (reader.at < reader.end) {
        struct wire_field sent;
        if (!wire_read(&reader, &sent, err))
            return false;
        if (++cleaner->fields > MAX_FIELDS || cleaner->unpacked_bytes > MAX_MESSAGE_BYTES)
            return fail(err, ERR_TOO_LARGE, "a record may hold %d values", MAX_JSON_VALUES);
        const Field *field = protobuf_c_message_descriptor_get_field(type, sent.number);
        if (!is_known(field, &sent)) {
            cleaner->decoder->skipped++;
            continue;
        }

        wire_add_tag(out, sent.number, sent.type);
        if (sent.type != WIRE_BYTES) {
            buf_add(out, sent.bytes, sent.size);
            continue;
        }
        size_t length_at = out->size;
        buf_extend(out, LENGTH_BYTES);
        struct wire_reader inner = {sent.bytes, sent.bytes + sent.size};
        if (field->type == PROTOBUF_C_TYPE_STRING)
            buf_add_utf8(out, (const char *)sent.bytes, sent.size);
        else if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            buf_add(out, sent.bytes, sent.size);
        else if (!clean(cleaner, field->descriptor, inner, depth + 1, err))
            return false;
        fill_length(out, length_at);
    }
    return true;
}

void *codec_from_bytes(struct decoder *decoder, const MessageType *type, const void *bytes,
                       size_t size, struct error *err)
{
    struct cleaner cleaner = {.decoder = decoder};
    struct wire_reader reader = {bytes, (const uint8_t *)bytes + size};
    void *message = NULL;
    if (clean(&cleaner, type, reader, 1, err)) {
        message = message_unpack(type, cleaner.out.data, cleaner.out.size, decoder->arena);
        if (!message)
            error_set(err, ERR_MALFORMED, "the protobuf is no %s", type->name);
    }
    buf_free(&cleaner.out);
    return message && make_canonical(message, decoder->arena, err) ? message : NULL;
}
