#include "charge.h"

#include "base/limits.h"
#include "codec/codec.h"

enum {
    KEY_OVERHEAD = 8,    /* quotes, a colon, a comma, and null or brackets */
    OBJECT_OVERHEAD = 4, /* also covers a message's tag and length */
    DASHBOARD_ADDITIONS = 32,
};

static void charge_message(struct tally *tally, const ProtobufCMessage *message);

static size_t charge_text(const char *text)
{
    size_t bytes = sizeof "\"\",";
    for (; *text; text++)
        bytes += (unsigned char)*text < ' ' ? 6 : *text == '"' || *text == '\\' ? 2 : 1;
    return bytes;
}

/* The longest text of any value of this field's type, or 0 if it depends on the value. */
static size_t fixed_charge(const Field *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
        return 0;
    case PROTOBUF_C_TYPE_ENUM:
        return sizeof "\"TRAINING_FRAMEWORK_UNSPECIFIED\"";
    default:
        return 3 * field_item_size(field) + 1;
    }
}

static void charge_item(struct tally *tally, const Field *field, const void *item)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        charge_message(tally, *(void *const *)item);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        tally->bytes += charge_text(*(char *const *)item);
    else
        tally->bytes += 2 * ((const ProtobufCBinaryData *)item)->len + sizeof "\"==\",";
}

/* Whether its JSON has a key for each field. */
static bool is_object(const MessageType *type)
{
    bool is_entry = type->n_fields == 2 && strcmp(type->fields[0].name, "key") == 0;
    return !is_entry && type != CONFIG_TYPE && type != CONFIG_SUBTYPE(value) &&
           type != CONFIG_SUBTYPE(list_value);
}

void tally_empty_message(struct tally *tally, const MessageType *type)
{
    if (is_object(type)) {
        tally->containers++;
        tally->values += type->n_fields;
    }
    for (unsigned at = 0; at < type->n_fields; at++)
        tally->containers += field_is_repeated(&type->fields[at]);
}

bool tally_check(const struct tally *tally, struct error *err)
{
    if (tally->values > MAX_JSON_VALUES || tally->containers > MAX_JSON_CONTAINERS)
        return fail(err, ERR_TOO_LARGE, "a record may hold %d values, and %d objects and lists",
                    MAX_JSON_VALUES, MAX_JSON_CONTAINERS);
    return true;
}

static void charge_message(struct tally *tally, const ProtobufCMessage *message)
{
    const MessageType *type = message->descriptor;
    bool has_keys = is_object(type);
    tally_empty_message(tally, type);
    tally->bytes += OBJECT_OVERHEAD;
    if (type == ATTEMPT_SUBTYPE(train_worker))
        tally->bytes += DASHBOARD_ADDITIONS;

    for (unsigned at = 0; at < type->n_fields; at++) {
        const Field *field = &type->fields[at];
        size_t count = field_count(message, field);
        if (has_keys)
            tally->bytes += strlen(field->name) + KEY_OVERHEAD;
        if (field_is_repeated(field))
            tally->values += count;
        size_t each = fixed_charge(field);
        tally->bytes += count * each;
        for (size_t i = 0; !each && i < count; i++)
            charge_item(tally, field, field_item(message, field, i));
    }
}

bool codec_charge(const ProtobufCMessage *message, size_t *charged_bytes, struct error *err)
{
    /* An export log wraps each message in an event. */
    struct tally tally = {.bytes = 128, .values = 4, .containers = 1};
    charge_message(&tally, message);
    *charged_bytes = tally.bytes;
    return tally_check(&tally, err);
}
