/*
 * JSON as people send it. Beyond what jansson takes: a BOM, NaN and Infinity (as the strings "nan",
 * "inf" and "-inf"), integers of any size, and NUL, lone surrogates and broken UTF-8 (as U+FFFD).
 *
 * Read strings and numbers through the functions below, not jansson's: an integer that is too big
 * for jansson is held as its digits behind a NUL, with which no real string can start.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* Refuses text that is nested too deeply or would take too much memory, before it builds any. */
json_t *json_in_parse(const char *text, size_t size, struct error *err);

/* For an imported record, which spells out the fields that its writer could leave out. */
json_t *json_in_parse_export(const char *text, size_t size, struct error *err);

/* For what rollcall wrote. Only its depth is limited, since a roster can be very large. */
json_t *json_in_parse_own(const char *text, size_t size, struct error *err);

/* NULL unless `value` is a string. */
const char *json_in_text(const json_t *value);

bool json_in_is_number(const json_t *value);

/* These take a number, or a string that holds one. An integer may be spelled 3.0. */
bool json_in_double(const json_t *value, double *number);
bool json_in_uint(const json_t *value, uint64_t max, uint64_t *number);
bool json_in_int(const json_t *value, int64_t min, int64_t max, int64_t *number);

/* The member `key`, or NULL if it is absent or null. */
json_t *json_in_get(const json_t *object, const char *key);

/* Fails with "PATH: expected EXPECTED, got ...". */
bool json_in_mismatch(const char *path, const char *expected, const json_t *got, struct error *err);

/* Fails, naming the key, if `object` has one that is not in the NULL-ended list. */
bool json_in_known_keys(json_t *object, const char *const *keys, struct error *err);

/* A jansson string made from any bytes, or JSON null for NULL. */
json_t *json_text_or_null(const char *text);
