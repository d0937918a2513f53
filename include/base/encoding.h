/* Bytes as text, and back. The decoders append to `out`, and return false for malformed input. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* 0 to 15, or -1. */
int hex_digit_value(char digit);

void hex_encode(struct buf *out, const void *bytes, size_t size);
bool hex_decode(struct buf *out, const char *text);

void base64_encode(struct buf *out, const void *bytes, size_t size);
/* Takes either alphabet, padded or not, as protobuf's JSON form requires. */
bool base64_decode(struct buf *out, const char *text);

/* Escapes all but a URL's unreserved characters and those in `keep`. */
void percent_encode(struct buf *out, const char *text, const char *keep);
