/*
 * Compact JSON written straight into a buffer. jansson's own writer needs a tree, and prints 0.1 as
 * 0.10000000000000001. Each call adds the comma before it if the buffer's last byte calls for one.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buf.h"

/* `bracket` is '{' or '['. Close with buf_putc. */
void json_out_open(struct buf *out, char bracket);

void json_out_key(struct buf *out, const char *key);

/* NULL is written as null, and bytes that are not UTF-8 as U+FFFD. */
void json_out_text(struct buf *out, const char *text);

void json_out_int(struct buf *out, int64_t number);
void json_out_uint(struct buf *out, uint64_t number);

/* JSON has no such numbers, so the non-finite ones are the strings "nan", "inf" and "-inf". */
void json_out_double(struct buf *out, double number);

void json_out_bool(struct buf *out, bool value);
void json_out_null(struct buf *out);
void json_out_value(struct buf *out, const json_t *value);

/* Text that is already JSON. */
void json_out_raw(struct buf *out, const char *json, size_t size);

/* An object's member in one call. */
void json_put_text(struct buf *out, const char *key, const char *text);
void json_put_int(struct buf *out, const char *key, int64_t number);
void json_put_uint(struct buf *out, const char *key, uint64_t number);
void json_put_bool(struct buf *out, const char *key, bool value);
void json_put_open(struct buf *out, const char *key, char bracket);

/* These write null for a number that is not known. */
void json_put_int_if(struct buf *out, const char *key, bool known, int64_t number);
void json_put_double_if(struct buf *out, const char *key, bool known, double number);
