/*
 * Cuts a JSON object or list into its members without parsing them, so that a large document can be
 * parsed a piece at a time. It only matches brackets and quotes: parse each piece to validate it.
 */
#pragma once

#include <stdbool.h>

struct json_span {
    const char *at, *end;
};

/* Narrows `span` to what is between its brackets. False if it is not one whole such value. */
bool json_split_open(struct json_span *span, char bracket);

/* Takes the next piece, up to `separator` (',' or ':') or the end. False when none is left. */
bool json_split_next(struct json_span *rest, char separator, struct json_span *piece);

bool json_span_is(struct json_span span, const char *text);

/* Cuts white space from both ends. */
void json_span_trim(struct json_span *span);
