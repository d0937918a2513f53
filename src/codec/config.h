/* Free-form configs: google.protobuf.Struct to and from plain JSON. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "field.h"

/* Any JSON object will do. Its depth is checked by make_canonical(). */
Config *config_from_json(json_t *object, struct arena *arena);

void config_to_json(struct buf *out, const Config *config);

/* How many values an object or a list holds, at every depth. */
size_t config_count_values(json_t *json);

/* A lasting copy. The values that are shortest to send are constants, which must not be changed. */
ConfigValue *config_value_keep(const ConfigValue *value, struct arena *arena);
