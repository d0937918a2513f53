/* Reaching a message's fields through its descriptor. */
#pragma once

#include <string.h>

#include "codec/messages.h"

typedef ProtobufCFieldDescriptor Field;
typedef Google__Protobuf__Struct Config;
typedef Google__Protobuf__Struct__FieldsEntry ConfigEntry;
typedef Google__Protobuf__ListValue ConfigList;
typedef Google__Protobuf__Value ConfigValue;

#define CONFIG_TYPE (&google__protobuf__struct__descriptor)
#define CONFIG_SUBTYPE(name) (&google__protobuf__##name##__descriptor)
#define CONFIG_KIND(name) GOOGLE__PROTOBUF__VALUE__KIND_##name##_VALUE

static inline void *field_member(const ProtobufCMessage *message, const Field *field)
{
    return (char *)message + field->offset;
}

static inline bool field_is_repeated(const Field *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline bool field_is_oneof(const Field *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* Descriptors do not mark maps. A map is a list of messages with a key and a value. */
static inline bool field_is_map(const Field *field)
{
    const MessageType *entry = field->descriptor;
    return field_is_repeated(field) && field->type == PROTOBUF_C_TYPE_MESSAGE &&
           entry->n_fields == 2 && strcmp(entry->fields[0].name, "key") == 0;
}

/* The length of a repeated field. */
static inline size_t *field_length(const ProtobufCMessage *message, const Field *field)
{
    return (size_t *)((char *)message + field->quantifier_offset);
}

/* The number of the field that is set in this field's oneof, or 0. */
static inline uint32_t *field_case(const ProtobufCMessage *message, const Field *field)
{
    return (uint32_t *)((char *)message + field->quantifier_offset);
}

static inline size_t field_item_size(const Field *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_BOOL:
        return sizeof(uint32_t);
    default:
        return sizeof(uint64_t);
    }
}

/* How many values the field holds. A scalar without presence always holds one. */
static inline size_t field_count(const ProtobufCMessage *message, const Field *field)
{
    if (field_is_repeated(field))
        return *field_length(message, field);
    if (field_is_oneof(field))
        return *field_case(message, field) == field->id;
    return field->type != PROTOBUF_C_TYPE_MESSAGE || *(void **)field_member(message, field);
}

/* The address of one of those values. */
static inline void *field_item(const ProtobufCMessage *message, const Field *field, size_t index)
{
    void *member = field_member(message, field);
    return field_is_repeated(field) ? *(char **)member + index * field_item_size(field) : member;
}
