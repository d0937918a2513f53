/* Where a record differs from its message, beyond hex for bytes and plain 64-bit numbers. */
#pragma once

#include "field.h"

enum {
    SHAPE_HIDDEN = 1,           /* only the message has it */
    SHAPE_LOWER_CASE = 2,       /* an enum that the record spells in lower case */
    SHAPE_VANISHES_EMPTY = 4,   /* {} leaves the field unset */
    SHAPE_TAKES_LIST = 8,       /* of two fields that share a key, the one that a list selects */
    SHAPE_NOT_IN_SUMMARY = 16,  /* left out of a summary */
    SHAPE_PRIVATE = 32,         /* may hold users' secrets */
    SHAPE_NOT_IN_SCHEMA_2 = 64, /* a later schema of Ray's added it */
};

struct field_shape {
    const MessageType *owner;
    const char *field;
    const char *key; /* in the record, if that is not the field's name */
    unsigned traits;
};

enum message_shape {
    SHAPE_OBJECT,
    SHAPE_UNWRAPPED, /* the value of its only field */
    SHAPE_PAIR,      /* [min, max] */
    SHAPE_WORD_ALL,  /* "all" */
};

const struct field_shape *shape_of_field(const MessageType *owner, const Field *field);
enum message_shape shape_of_message(const MessageType *type);

/* NULL if the record has no such key. */
const Field *shape_find_field(const MessageType *owner, const char *key, bool value_is_list);

/* Whether a GET adds this key, so that what was read can be written back. */
bool shape_is_added_key(const MessageType *owner, const char *key);
