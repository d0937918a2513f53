/* The forms in which variables and labels reach us. Each becomes a JSON object of strings. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* From `environ`. Keeps only the variables that detection and the address book read. */
json_t *environment_from_process(char *const *variables);

/* Reads the variables from the body of POST /v1/task: `env -0` output or a JSON object. */
json_t *environment_parse(const char *body, size_t size, struct error *err);

/* A Downward API file: one key="escaped value" a line. The error names the line. */
json_t *labels_parse(const char *text, size_t size, struct error *err);
