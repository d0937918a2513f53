/* Cross-origin requests, from the pages of the sites that --allow-origin names. */
#pragma once

#include "base/arena.h"
#include "io/http/request.h"

/* An origin as a browser would send it, or "*". NULL if the text is neither. */
const char *cors_parse_origin(const char *text, struct arena *arena, struct error *err);

/* Whether the origin is allowed by name, and not merely by "*". */
bool cors_names_origin(const struct access_policy *policy, const char *origin);

/* Notes which allowed origin the request is from, if any. Returns whether it is a preflight. */
bool cors_begin(struct http_request *request, const char *method);

void cors_answer_preflight(struct http_request *request);

/* After each reply. */
void cors_add_headers(struct http_request *request);
