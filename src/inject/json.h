/* JSON is nearly YAML. This mends the rest, and leaves every value on its line. */
#pragma once

#include "base/buf.h"

/* The size of the JSON object at the start of `text`, with the space before it; or 0. */
size_t json_object_size_at(const char *text, size_t size);

void json_respell_as_yaml(struct buf *out, const char *json, size_t size);
