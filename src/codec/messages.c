#include "codec/messages.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "field.h"

uint32_t field_number_at(const ProtobufCMessage *message, const void *member)
{
    const MessageType *type = message->descriptor;
    for (unsigned i = 0; i < type->n_fields; i++)
        if ((const char *)message + type->fields[i].offset == member)
            return type->fields[i].id;
    abort();
}

void *message_new(const MessageType *type, struct arena *arena)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void leave_to_arena(UNUSED void *arena, UNUSED void *bytes)
{
}

void *message_unpack(const MessageType *type, const void *bytes, size_t size, struct arena *arena)
{
    ProtobufCAllocator allocator = {allocate, leave_to_arena, arena};
    return protobuf_c_message_unpack(type, &allocator, size, bytes);
}

const char *enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(type, value);
    return found && value ? found->name : NULL;
}

const char *enum_word(const ProtobufCEnumDescriptor *type, int value, struct arena *arena)
{
    const char *name = enum_name(type, value);
    return name ? text_to_lower(arena_strdup(arena, name)) : NULL;
}

int enum_value(const ProtobufCEnumDescriptor *type, const char *name)
{
    for (unsigned i = 0; i < type->n_values; i++)
        if (strcasecmp(type->values[i].name, name) == 0)
            return type->values[i].value;
    return -1;
}

void message_pack(struct buf *out, const void *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, (uint8_t *)buf_extend(out, size));
}

static void copy_value(const Field *field, void *to, const void *from, struct arena *arena)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const void *inner = *(void *const *)from;
        *(void **)to = inner ? message_copy(inner, arena) : message_new(field->descriptor, arena);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = *(char *const *)from;
        *(const char **)to = text && *text ? arena_strdup(arena, text) : protobuf_c_empty_string;
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = from;
        *(ProtobufCBinaryData *)to = (ProtobufCBinaryData){
            bytes->len,
            bytes->len ? (uint8_t *)arena_strndup(arena, (char *)bytes->data, bytes->len) : NULL};
    } else {
        memcpy(to, from, field_item_size(field));
    }
}

/* Packing and unpacking would leave protobuf-c's scratch space in the arena, for as long as that.
 */
void *message_copy(const void *message, struct arena *arena)
{
    const ProtobufCMessage *from = message;
    ProtobufCMessage *to = message_new(from->descriptor, arena);
    for (unsigned i = 0; i < from->descriptor->n_fields; i++) {
        const Field *field = &from->descriptor->fields[i];
        size_t count = field_count(from, field);
        if (count && field_is_repeated(field)) {
            *field_length(to, field) = count;
            *(void **)field_member(to, field) = arena_array(arena, count, field_item_size(field));
        } else if (count && field_is_oneof(field)) {
            *field_case(to, field) = field->id;
        }
        for (size_t j = 0; j < count; j++)
            copy_value(field, field_item(to, field, j), field_item(from, field, j), arena);
    }
    return to;
}

void kept_set(struct kept *kept, const void *message)
{
    struct kept copy = {0};
    if (message) {
        /* A chief keeps one for each member, so a trial copy finds the size that wastes nothing. */
        AUTO_ARENA struct arena trial = {0};
        message_copy(message, &trial);
        copy.arena = arena_sized_for(&trial);
        copy.message = message_copy(message, &copy.arena);
    }
    arena_free(&kept->arena);
    *kept = copy;
}

bool messages_equal(const void *a, const void *b)
{
    if (!a || !b)
        return a == b;
    AUTO_BUF struct buf both = {0};
    message_pack(&both, a);
    size_t size = both.size;
    message_pack(&both, b);
    return both.size == 2 * size && memcmp(buf_text(&both), both.data + size, size) == 0;
}
