/* Free-form configs: google.protobuf.Struct to and from plain JSON. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "field.h"

/* Any JSON object will do. Its depth is checked by make_canonical(). */
Config *config_from_json(json_t *object, struct arena *arena);

void config_to_json(struct buf *out, const Config *config);
