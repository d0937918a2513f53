#include "shape.h"

#include "rollcall/v1/roster.pb-c.h"

#define SCALING RUN_SUBTYPE(scaling_config)

static const struct field_shape field_shapes[] = {
    {RUN_TYPE, "schema_version", NULL, SHAPE_HIDDEN},
    {RUN_TYPE, "ray_train_version", NULL, SHAPE_HIDDEN},
    {RUN_TYPE, "train_run_panels", NULL, SHAPE_HIDDEN},
    {RUN_TYPE, "train_worker_panels", NULL, SHAPE_HIDDEN},
    {RUN_TYPE, "framework_versions", NULL, SHAPE_NOT_IN_SCHEMA_2},
    {RUN_TYPE, "run_settings", NULL, SHAPE_NOT_IN_SUMMARY | SHAPE_NOT_IN_SCHEMA_2},
    {RUN_TYPE, "status_detail", NULL, SHAPE_PRIVATE},
    {ATTEMPT_TYPE, "schema_version", NULL, SHAPE_HIDDEN},
    {ATTEMPT_TYPE, "ray_train_version", NULL, SHAPE_HIDDEN},
    {SCALING, "num_workers_fixed", "num_workers", 0},
    {SCALING, "num_workers_range", "num_workers", SHAPE_TAKES_LIST},
    {SCALING, "resources_per_worker", NULL, SHAPE_VANISHES_EMPTY},
    {SCALING, "label_selector_single", "bundle_label_selector", SHAPE_VANISHES_EMPTY},
    {SCALING, "label_selector_list", "bundle_label_selector", SHAPE_TAKES_LIST},
    {RUN_SUBTYPE(data_config), "all", "datasets_to_split", 0},
    {RUN_SUBTYPE(data_config), "datasets", "datasets_to_split", SHAPE_TAKES_LIST},
    {RUN_SUBTYPE(checkpoint_config), "checkpoint_score_order", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(diagnosis), "state", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(diagnosis), "confidence", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(diagnosis), "summary", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(diagnosis), "timing", NULL, SHAPE_HIDDEN},
    {OUR_TYPE(advice), "action", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(note), "kind", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(note), "text", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(origin), "namespace_name", "namespace", 0},
    {OUR_TYPE(group), "role", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(group), "kind", NULL, SHAPE_LOWER_CASE},
    {OUR_TYPE(group), "line", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(group), "evidence", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(group), "stack", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(group), "output", NULL, SHAPE_PRIVATE},
    {OUR_TYPE(row), "state", NULL, SHAPE_LOWER_CASE},
};

static const struct {
    const MessageType *type;
    enum message_shape shape;
} message_shapes[] = {
    {RUN_SUBTYPE(scaling_config__string_map), SHAPE_UNWRAPPED},
    {RUN_SUBTYPE(scaling_config__string_map_list), SHAPE_UNWRAPPED},
    {RUN_SUBTYPE(scaling_config__string_float_map), SHAPE_UNWRAPPED},
    {RUN_SUBTYPE(data_config__string_list), SHAPE_UNWRAPPED},
    {RUN_SUBTYPE(scaling_config__int_range), SHAPE_PAIR},
    {RUN_SUBTYPE(data_config__all), SHAPE_WORD_ALL},
};

static const struct {
    const MessageType *owner;
    const char *key;
} added_keys[] = {
    {RUN_TYPE, "attempts"},
    {RUN_TYPE, "progress"},
    {RUN_TYPE, "num_attempts"},
    {RUN_TYPE, "num_live_workers"},
    {RUN_TYPE, "job_details"},
    {RUN_TYPE, "namespace"},
    {RUN_TYPE, "labels"},
    {RUN_TYPE, "diagnosis"},
    {RUN_TYPE, "gpus"},
    {ATTEMPT_SUBTYPE(train_worker), "processStats"},
    {ATTEMPT_SUBTYPE(train_worker), "gpus"},
    /* Ray's FailureConfig has this setting, but schema 4 has no field to keep it in. */
    {RUN_SUBTYPE(failure_config), "max_preemption_failures"},
};

const struct field_shape *shape_of_field(const MessageType *owner, const Field *field)
{
    static const struct field_shape plain = {0};
    for (size_t i = 0; i < COUNT_OF(field_shapes); i++)
        if (field_shapes[i].owner == owner && strcmp(field_shapes[i].field, field->name) == 0)
            return &field_shapes[i];
    return &plain;
}

enum message_shape shape_of_message(const MessageType *type)
{
    for (size_t i = 0; i < COUNT_OF(message_shapes); i++)
        if (message_shapes[i].type == type)
            return message_shapes[i].shape;
    return SHAPE_OBJECT;
}

const Field *shape_find_field(const MessageType *owner, const char *key, bool value_is_list)
{
    for (size_t i = 0; i < COUNT_OF(field_shapes); i++) {
        const struct field_shape *shape = &field_shapes[i];
        if (shape->owner == owner && shape->key && strcmp(shape->key, key) == 0 &&
            value_is_list == !!(shape->traits & SHAPE_TAKES_LIST))
            return protobuf_c_message_descriptor_get_field_by_name(owner, shape->field);
    }
    const Field *field = protobuf_c_message_descriptor_get_field_by_name(owner, key);
    return field && !shape_of_field(owner, field)->key ? field : NULL;
}

bool shape_is_added_key(const MessageType *owner, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(added_keys); i++)
        if (added_keys[i].owner == owner && strcmp(added_keys[i].key, key) == 0)
            return true;
    return false;
}
