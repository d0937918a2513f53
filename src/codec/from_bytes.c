/*
 * Unpacks untrusted protobuf. protobuf-c's own reader recurses without limit, cuts strings at NUL,
 * keeps broken UTF-8 and unknown enum values, and takes up to 64 bytes of notes for each field.
 *
 * State directories and snapshots are read here, so nothing that could be stored may be refused.
 */
#include "base/limits.h"
#include "base/text.h"
#include "canonical.h"
#include "charge.h"
#include "codec/codec.h"
#include "codec/wire.h"
#include "config.h"

enum { MAX_MESSAGE_DEPTH = 100 };

struct unpacker {
    struct decoder *decoder;
    int depth;
    struct tally tally; /* refuses, before it is built, a record that the store would refuse */
    struct buf mended;
    struct error *err;
};

static bool read_fields(struct unpacker *unpacker, ProtobufCMessage *message,
                        struct wire_reader reader);

static struct wire_reader inside(const struct wire_field *sent)
{
    return (struct wire_reader){sent->bytes, sent->bytes + sent->size};
}

static bool fail_as_other_type(struct unpacker *unpacker, const ProtobufCMessage *message)
{
    return fail(unpacker->err, ERR_MALFORMED, "the protobuf is no %s", message->descriptor->name);
}

static enum wire_type wire_type_of(const Field *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return WIRE_BYTES;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
        return WIRE_FIXED64;
    default:
        return WIRE_VARINT;
    }
}

static bool is_packed(const Field *field, const struct wire_field *sent)
{
    return field_is_repeated(field) && sent->type == WIRE_BYTES &&
           wire_type_of(field) != WIRE_BYTES;
}

static size_t count_items(const Field *field, const struct wire_field *sent)
{
    if (!is_packed(field, sent))
        return 1;
    if (wire_type_of(field) == WIRE_FIXED64)
        return sent->size / sizeof(uint64_t);
    size_t count = 0;
    for (size_t i = 0; i < sent->size; i++)
        count += sent->bytes[i] < 0x80;
    return count;
}

/*
 * Makes room for all of a list's items, from the one just read to the end of `rest`. A message may
 * come in many pieces that each add to its lists, so a list has its capacity in front and doubles.
 */
static bool make_room(struct unpacker *unpacker, ProtobufCMessage *message, const Field *field,
                      struct wire_field sent, struct wire_reader rest)
{
    size_t **items = field_member(message, field), length = *field_length(message, field);
    size_t more = count_items(field, &sent);
    if (length + more <= (*items ? (*items)[-1] : 0))
        return true;
    while (rest.at < rest.end) {
        if (!wire_read(&rest, &sent, unpacker->err))
            return false;
        more += sent.number == field->id ? count_items(field, &sent) : 0;
    }
    struct tally when_full = {.values = unpacker->tally.values + more};
    if (!tally_check(&when_full, unpacker->err))
        return false;

    size_t capacity = length + (more > length ? more : length), each = field_item_size(field);
    size_t *room = arena_alloc(unpacker->decoder->arena, sizeof *room + capacity * each);
    *room = capacity;
    if (*items)
        memcpy(room + 1, *items, length * each);
    *items = room + 1;
    return true;
}

static void *add_item(struct unpacker *unpacker, ProtobufCMessage *message, const Field *field)
{
    unpacker->tally.values++;
    return field_item(message, field, (*field_length(message, field))++);
}

static char *read_text(struct unpacker *unpacker, const struct wire_field *sent)
{
    /* protobuf-c would not pack a oneof that held its own protobuf_c_empty_string. */
    if (!sent->size)
        return (char *)"";
    unpacker->mended.size = 0;
    buf_add_utf8(&unpacker->mended, (const char *)sent->bytes, sent->size);
    return arena_strndup(unpacker->decoder->arena, unpacker->mended.data, unpacker->mended.size);
}

static bool read_message(struct unpacker *unpacker, const MessageType *type,
                         struct wire_reader reader, void **item)
{
    struct arena *arena = unpacker->decoder->arena;
    if (type == CONFIG_SUBTYPE(value)) {
        ConfigValue value = GOOGLE__PROTOBUF__VALUE__INIT;
        if (!read_fields(unpacker, &value.base, reader))
            return false;
        unpacker->tally.values += *item != NULL; /* one that is replaced still takes memory */
        *item = config_value_keep(&value, arena);
        return true;
    }
    if (!*item) {
        *item = message_new(type, arena);
        tally_empty_message(&unpacker->tally, type);
    }
    return tally_check(&unpacker->tally, unpacker->err) && read_fields(unpacker, *item, reader);
}

static void set_number(const Field *field, const struct wire_field *sent, void *item)
{
    uint64_t bits = sent->varint;
    for (size_t i = sizeof bits; sent->type == WIRE_FIXED64 && i--;)
        bits = bits << 8 | sent->bytes[i];
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        *(protobuf_c_boolean *)item = bits != 0;
    else if (field_item_size(field) == sizeof(uint32_t))
        *(uint32_t *)item = (uint32_t)bits;
    else
        memcpy(item, &bits, sizeof bits);
}

static bool read_item(struct unpacker *unpacker, const Field *field, const struct wire_field *sent,
                      void *item)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return read_message(unpacker, field->descriptor, inside(sent), item);
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(char **)item = read_text(unpacker, sent);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        void *copy = sent->size ? arena_alloc(unpacker->decoder->arena, sent->size) : NULL;
        *(ProtobufCBinaryData *)item =
            (ProtobufCBinaryData){sent->size, copy ? memcpy(copy, sent->bytes, sent->size) : NULL};
    } else {
        set_number(field, sent, item);
    }
    return true;
}

static bool read_packed(struct unpacker *unpacker, ProtobufCMessage *message, const Field *field,
                        struct wire_reader reader)
{
    struct wire_field sent = {.type = wire_type_of(field)};
    while (reader.at < reader.end) {
        if (!wire_read_value(&reader, &sent))
            return fail_as_other_type(unpacker, message);
        set_number(field, &sent, add_item(unpacker, message, field));
    }
    return true;
}

/* A map's entry always has a value. Empty entries all have one key, so one stands for the rest. */
static bool read_entry(struct unpacker *unpacker, const MessageType *type,
                       const struct wire_field *sent, void **item, ProtobufCMessage **empty_entry)
{
    if (!sent->size && *empty_entry && (*empty_entry)->descriptor == type) {
        *item = *empty_entry;
        return true;
    }
    if (!read_message(unpacker, type, inside(sent), item))
        return false;
    if (!sent->size)
        *empty_entry = *item;
    const Field *value = &type->fields[1];
    struct wire_reader nothing = {sent->bytes, sent->bytes};
    return field_count(*item, value) ||
           read_message(unpacker, value->descriptor, nothing, field_member(*item, value));
}

static bool is_known(const Field *field, const struct wire_field *sent)
{
    if (!field || field->type != PROTOBUF_C_TYPE_ENUM)
        return field;
    return sent->varint <= INT32_MAX &&
           protobuf_c_enum_descriptor_get_value(field->descriptor, (int)sent->varint);
}

static bool read_fields(struct unpacker *unpacker, ProtobufCMessage *message,
                        struct wire_reader reader)
{
    if (++unpacker->depth > MAX_MESSAGE_DEPTH)
        return fail(unpacker->err, ERR_MALFORMED,
                    "the protobuf is nested more than %d messages deep; a config may be %d levels "
                    "deep",
                    MAX_MESSAGE_DEPTH, MAX_CONFIG_DEPTH);
    ProtobufCMessage *empty_entry = NULL;
    while (reader.at < reader.end) {
        struct wire_field sent;
        if (!wire_read(&reader, &sent, unpacker->err))
            return false;
        const Field *field =
            protobuf_c_message_descriptor_get_field(message->descriptor, sent.number);
        if (!is_known(field, &sent)) {
            unpacker->decoder->skipped++;
            continue;
        }
        if (sent.type != wire_type_of(field) && !is_packed(field, &sent))
            return fail_as_other_type(unpacker, message);

        bool is_read;
        if (!field_is_repeated(field)) {
            void *member = field_member(message, field);
            if (field_is_oneof(field)) {
                *field_case(message, field) = field->id;
                memset(member, 0, field_item_size(field));
            }
            is_read = read_item(unpacker, field, &sent, member);
        } else if (!make_room(unpacker, message, field, sent, reader)) {
            return false;
        } else if (is_packed(field, &sent)) {
            is_read = read_packed(unpacker, message, field, inside(&sent));
        } else if (field_is_map(field)) {
            is_read = read_entry(unpacker, field->descriptor, &sent,
                                 add_item(unpacker, message, field), &empty_entry);
        } else {
            is_read = read_item(unpacker, field, &sent, add_item(unpacker, message, field));
        }
        if (!is_read || !tally_check(&unpacker->tally, unpacker->err))
            return false;
    }
    unpacker->depth--;
    return true;
}

void *codec_from_bytes(struct decoder *decoder, const MessageType *type, const void *bytes,
                       size_t size, struct error *err)
{
    struct unpacker unpacker = {.decoder = decoder, .err = err};
    struct wire_field whole = {.bytes = size ? bytes : "", .size = size};
    void *message = NULL;
    bool is_read = read_message(&unpacker, type, inside(&whole), &message);
    buf_free(&unpacker.mended);
    return is_read && make_canonical(message, decoder->arena, err) ? message : NULL;
}
