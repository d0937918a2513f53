#include "config.h"

#include "base/json_in.h"
#include "base/json_out.h"

static ConfigValue *value_from_json(json_t *json, struct arena *arena);

#define CONSTANT(kind, member, given)                                                              \
    {                                                                                              \
        PROTOBUF_C_MESSAGE_INIT(CONFIG_SUBTYPE(value)), kind, .member = (given)                    \
    }

ConfigValue *config_value_keep(const ConfigValue *value, struct arena *arena)
{
    static const ConfigValue null = CONSTANT(CONFIG_KIND(NULL), null_value, 0);
    static const ConfigValue no = CONSTANT(CONFIG_KIND(BOOL), bool_value, false);
    static const ConfigValue yes = CONSTANT(CONFIG_KIND(BOOL), bool_value, true);
    static const ConfigValue empty = CONSTANT(CONFIG_KIND(STRING), string_value, "");
    if (!value->kind_case || value->kind_case == CONFIG_KIND(NULL))
        return (ConfigValue *)&null;
    if (value->kind_case == CONFIG_KIND(BOOL))
        return (ConfigValue *)(value->bool_value ? &yes : &no);
    if (value->kind_case == CONFIG_KIND(STRING) && !*value->string_value)
        return (ConfigValue *)&empty;
    return memcpy(arena_alloc(arena, sizeof *value), value, sizeof *value);
}

static ConfigList *list_from_json(json_t *array, struct arena *arena)
{
    ConfigList *list = message_new(CONFIG_SUBTYPE(list_value), arena);
    list->n_values = json_array_size(array);
    list->values = arena_array(arena, list->n_values, sizeof *list->values);
    for (size_t i = 0; i < list->n_values; i++)
        list->values[i] = value_from_json(json_array_get(array, i), arena);
    return list;
}

static ConfigValue *value_from_json(json_t *json, struct arena *arena)
{
    ConfigValue value = GOOGLE__PROTOBUF__VALUE__INIT;
    if (json_is_object(json)) {
        value.kind_case = CONFIG_KIND(STRUCT);
        value.struct_value = config_from_json(json, arena);
    } else if (json_is_array(json)) {
        value.kind_case = CONFIG_KIND(LIST);
        value.list_value = list_from_json(json, arena);
    } else if (json_in_is_number(json)) {
        value.kind_case = CONFIG_KIND(NUMBER);
        json_in_double(json, &value.number_value);
    } else if (json_is_string(json)) {
        value.kind_case = CONFIG_KIND(STRING);
        value.string_value = arena_strdup(arena, json_in_text(json));
    } else if (json_is_boolean(json)) {
        value.kind_case = CONFIG_KIND(BOOL);
        value.bool_value = json_is_true(json);
    }
    return config_value_keep(&value, arena);
}

size_t config_count_values(json_t *json)
{
    size_t count = json_array_size(json) + json_object_size(json);
    for (size_t i = 0; i < json_array_size(json); i++)
        count += config_count_values(json_array_get(json, i));
    const char *key;
    json_t *member;
    json_object_foreach (json, key, member)
        count += config_count_values(member);
    return count;
}

Config *config_from_json(json_t *object, struct arena *arena)
{
    Config *config = message_new(CONFIG_TYPE, arena);
    config->fields = arena_array(arena, json_object_size(object), sizeof *config->fields);
    const char *key;
    json_t *json;
    json_object_foreach (object, key, json) {
        ConfigEntry *entry = message_new(CONFIG_SUBTYPE(struct__fields_entry), arena);
        entry->key = arena_strdup(arena, key);
        entry->value = value_from_json(json, arena);
        config->fields[config->n_fields++] = entry;
    }
    return config;
}

static void value_to_json(struct buf *out, const ConfigValue *value)
{
    switch (value->kind_case) {
    case CONFIG_KIND(STRUCT):
        config_to_json(out, value->struct_value);
        break;
    case CONFIG_KIND(LIST):
        json_out_open(out, '[');
        for (size_t i = 0; i < value->list_value->n_values; i++)
            value_to_json(out, value->list_value->values[i]);
        buf_putc(out, ']');
        break;
    case CONFIG_KIND(NUMBER):
        json_out_double(out, value->number_value);
        break;
    case CONFIG_KIND(STRING):
        json_out_text(out, value->string_value);
        break;
    case CONFIG_KIND(BOOL):
        json_out_bool(out, value->bool_value);
        break;
    default:
        json_out_null(out);
    }
}

void config_to_json(struct buf *out, const Config *config)
{
    json_out_open(out, '{');
    for (size_t i = 0; i < config->n_fields; i++) {
        json_out_key(out, config->fields[i]->key);
        value_to_json(out, config->fields[i]->value);
    }
    buf_putc(out, '}');
}
