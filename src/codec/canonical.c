#include "canonical.h"

#include <math.h>
#include <stdlib.h>

#include "base/limits.h"
#include "shape.h"

static const char *entry_key(const ProtobufCMessage *entry)
{
    return *(char **)field_member(entry, &entry->descriptor->fields[0]);
}

static int by_key_then_position(const void *a, const void *b, void *context)
{
    ProtobufCMessage *const *entries = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = strcmp(entry_key(entries[left]), entry_key(entries[right]));
    return order ? order : left < right ? -1 : 1;
}

/* Of several entries with one key the last wins, as in every protobuf parser. */
static void sort_map(ProtobufCMessage **entries, size_t *count)
{
    size_t in_order = 1;
    while (in_order < *count &&
           strcmp(entry_key(entries[in_order - 1]), entry_key(entries[in_order])) < 0)
        in_order++;
    if (in_order >= *count)
        return;
    AUTO_FREE uint32_t *order = xcalloc(*count, sizeof *order);
    for (uint32_t i = 0; i < *count; i++)
        order[i] = i;
    qsort_r(order, *count, sizeof *order, by_key_then_position, entries);

    AUTO_FREE ProtobufCMessage **sorted = xcalloc(*count, sizeof *sorted);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (kept && strcmp(entry_key(sorted[kept - 1]), entry_key(entries[order[i]])) == 0)
            kept--;
        sorted[kept++] = entries[order[i]];
    }
    memcpy(entries, sorted, kept * sizeof *sorted);
    *count = kept;
}

static void canonicalize_value(ConfigValue *value, struct arena *arena)
{
    if (value->kind_case != CONFIG_KIND(NUMBER) || isfinite(value->number_value))
        return;
    double number = value->number_value;
    value->kind_case = CONFIG_KIND(STRING);
    value->string_value = arena_strdup(arena, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
}

/* Bytes can say things that a record cannot: a NaN's payload, or "present, and nothing". */
static void canonicalize_field(ProtobufCMessage *message, const Field *field)
{
    if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        for (size_t i = 0; i < field_count(message, field); i++)
            if (isnan(*(double *)field_item(message, field, i)))
                *(double *)field_item(message, field, i) = NAN;
    if (field_is_repeated(field) || !field_count(message, field))
        return;

    void *member = field_member(message, field);
    bool vanishes = field->type == PROTOBUF_C_TYPE_ENUM && !*(int *)member;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
        shape_of_field(message->descriptor, field)->traits & SHAPE_VANISHES_EMPTY) {
        ProtobufCMessage **inner = member;
        vanishes = !field_count(*inner, &(*inner)->descriptor->fields[0]);
        if (vanishes)
            *inner = NULL;
    }
    if (vanishes && field_is_oneof(field))
        *field_case(message, field) = 0;
}

static bool walk(ProtobufCMessage *message, int config_depth, struct arena *arena,
                 struct error *err)
{
    const MessageType *type = message->descriptor;
    config_depth += type == CONFIG_TYPE || type == CONFIG_SUBTYPE(list_value);
    if (config_depth > MAX_CONFIG_DEPTH)
        return fail(err, ERR_MALFORMED, ": a config may be nested %d levels deep at most",
                    MAX_CONFIG_DEPTH);
    if (type == CONFIG_SUBTYPE(value))
        canonicalize_value((ConfigValue *)message, arena);

    for (unsigned at = 0; at < type->n_fields; at++) {
        const Field *field = &type->fields[at];
        if (!config_depth)
            canonicalize_field(message, field);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        if (field_is_map(field))
            sort_map(*(void **)field_member(message, field), field_length(message, field));
        for (size_t i = 0; i < field_count(message, field); i++)
            if (!walk(*(void **)field_item(message, field, i), config_depth, arena, err))
                return config_depth ? false : fail_within(err, ".%s", field->name);
    }
    return true;
}

bool make_canonical(ProtobufCMessage *message, struct arena *arena, struct error *err)
{
    if (walk(message, 0, arena, err))
        return true;
    memmove(err->detail, err->detail + 1, strlen(err->detail)); /* the path's first dot */
    return false;
}
