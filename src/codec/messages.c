#include "codec/messages.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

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

void *message_copy(const void *message, struct arena *arena)
{
    AUTO_BUF struct buf bytes = {0};
    message_pack(&bytes, message);
    return message_unpack(((const ProtobufCMessage *)message)->descriptor, bytes.data, bytes.size,
                          arena);
}

void kept_set(struct kept *kept, const void *message)
{
    struct kept copy = {0};
    if (message)
        copy.message = message_copy(message, &copy.arena);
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
