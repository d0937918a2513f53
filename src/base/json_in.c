#include "base/json_in.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/encoding.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/text.h"

/* What a request holds for each thing, in bytes: in jansson's tree, and in what is made from it. */
enum {
    BYTE_COST = 2,
    COMMA_COST = 12,
    NUMBER_COST = 32,
    STRING_COST = 80,
    LIST_COST = 128,
    OBJECT_COST = 224,
    /* What is longer than a field's name is data, which is also decoded, stored and answered. */
    NAME_BYTES = 24,
    DATA_BYTE_COST = 4,
};

/* One pass that checks the limits, and copies the text only if some of it must be respelled. */
struct scan {
    const char *at, *end;
    const char *copied_to;
    struct buf respelled;
    size_t values, containers, cost;
};

static size_t respelled_size(const struct scan *scan)
{
    return scan->respelled.size + (size_t)(scan->at - scan->copied_to);
}

static void respell(struct scan *scan, size_t length, const char *replacement)
{
    buf_add(&scan->respelled, scan->copied_to, (size_t)(scan->at - scan->copied_to));
    buf_puts(&scan->respelled, replacement);
    scan->at += length;
    scan->copied_to = scan->at;
}

/* The code unit of a \uXXXX escape at `at`, or -1. */
static long escaped_unit(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    long unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = hex_digit_value(at[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

static void scan_escape(struct scan *scan)
{
    long unit = escaped_unit(scan->at, scan->end);
    if (unit >> 10 == 0xD800 >> 10 && escaped_unit(scan->at + 6, scan->end) >> 10 == 0xDC00 >> 10)
        scan->at += 12;
    else if (unit == 0 || (unit >= 0xD800 && unit <= 0xDFFF))
        respell(scan, 6, "\\ufffd");
    else
        scan->at += scan->end - scan->at > 1 ? 2 : 1;
}

static void scan_string(struct scan *scan)
{
    for (scan->at++; scan->at < scan->end;) {
        char c = *scan->at;
        if (c == '"') {
            scan->at++;
            return;
        }
        if ((signed char)c > 0 && c != '\\') {
            scan->at++;
            continue;
        }
        size_t length = c ? utf8_char_length(scan->at, (size_t)(scan->end - scan->at)) : 0;
        if (c == '\\')
            scan_escape(scan);
        else if (length)
            scan->at += length;
        else
            respell(scan, 1, UTF8_REPLACEMENT);
    }
}

/* What to give jansson for a bare word or number that it would refuse; else NULL. */
static char *word_for_jansson(const char *word)
{
    if (text_equal(word, "NaN"))
        return xstrdup("\"nan\"");
    const char *digits = word + (*word == '-');
    if (!isdigit((unsigned char)*digits) && !text_equal(digits, "Infinity"))
        return NULL;

    char *end;
    double number = strtod(word, &end);
    if (*end || strpbrk(word, "xX"))
        return NULL;
    if (isinf(number))
        return xstrdup(number < 0 ? "\"-inf\"" : "\"inf\"");
    uint64_t fits;
    bool is_integer = digits[strspn(digits, "0123456789")] == '\0';
    if (is_integer && *digits != '0' && !text_to_uint(digits, INT64_MAX, &fits))
        return xasprintf("\"\\u0000%s\"", word);
    return NULL;
}

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

static void scan_word(struct scan *scan)
{
    size_t length = 0;
    bool is_ordinary = true;
    for (; scan->at + length < scan->end && is_word_char(scan->at[length]); length++)
        is_ordinary &= !isalpha((unsigned char)scan->at[length]) && length < 18;

    AUTO_FREE char *word = is_ordinary ? NULL : xstrndup(scan->at, length);
    AUTO_FREE char *replacement = word ? word_for_jansson(word) : NULL;
    bool is_constant = islower((unsigned char)*scan->at); /* null, true or false */
    scan->cost += replacement ? STRING_COST : is_constant ? 0 : NUMBER_COST;
    if (replacement)
        respell(scan, length, replacement);
    else
        scan->at += length;
}

static bool check_counts(const struct scan *scan, size_t size, size_t free_cost, struct error *err)
{
    if (scan->values > MAX_JSON_VALUES || scan->containers > MAX_JSON_CONTAINERS)
        return fail(err, ERR_TOO_LARGE, "JSON has more than %d values, or %d objects and lists",
                    MAX_JSON_VALUES, MAX_JSON_CONTAINERS);
    /* Only an import holds a record that is larger than a body, and its ceiling rises in step. */
    size_t ceiling = MAX(size, MAX_BODY_BYTES) * (MAX_JSON_COST / MAX_BODY_BYTES);
    size_t allowance = MIN(MAX(size * MAX_JSON_COST_RATIO, free_cost), ceiling);
    size_t cost = scan->cost + respelled_size(scan) * BYTE_COST;
    return cost <= allowance ||
           fail(err, ERR_TOO_LARGE,
                "JSON has too many values: reading it would take %zu MiB of memory, and the limit "
                "for its size is %zu MiB",
                cost / MIB + 1, allowance / MIB);
}

static bool scan_text(struct scan *scan, struct error *err)
{
    long depth = 0;
    while (scan->at < scan->end) {
        char c = *scan->at;
        if (c == '"') {
            size_t start = respelled_size(scan);
            scan_string(scan);
            size_t length = MAX(respelled_size(scan) - start, NAME_BYTES);
            scan->cost += STRING_COST + (length - NAME_BYTES) * DATA_BYTE_COST;
            continue;
        }
        if (is_word_char(c)) {
            scan_word(scan);
            continue;
        }
        scan->at++;
        bool opens = c == '{' || c == '[';
        depth += opens - (c == '}' || c == ']');
        scan->containers += opens;
        scan->values += c == ',';
        scan->cost += c == '{' ? OBJECT_COST : c == '[' ? LIST_COST : c == ',' ? COMMA_COST : 0;
        if (depth > MAX_JSON_DEPTH)
            return fail(err, ERR_MALFORMED,
                        "JSON is nested more than %d levels deep; a config may be %d levels deep",
                        MAX_JSON_DEPTH, MAX_CONFIG_DEPTH);
    }
    return true;
}

static json_t *load(const char *text, size_t size, struct error *err)
{
    json_error_t problem;
    json_t *value = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!value && problem.line > 1)
        error_set(err, ERR_MALFORMED, "invalid JSON at line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    else if (!value)
        error_set(err, ERR_MALFORMED, "invalid JSON at column %d: %s", problem.column,
                  problem.text);
    return value;
}

/* `free_cost` is the memory that any text may take, however short. */
static json_t *parse(const char *text, size_t size, size_t free_cost, struct error *err)
{
    if (!size)
        text = "";
    text_skip_bom(&text, &size);
    struct scan scan = {.at = text, .end = text + size, .copied_to = text};
    json_t *value = NULL;
    if (scan_text(&scan, err) &&
        (free_cost == SIZE_MAX || check_counts(&scan, size, free_cost, err))) {
        if (scan.respelled.data) {
            respell(&scan, 0, "");
            text = scan.respelled.data;
            size = scan.respelled.size;
        }
        value = load(text, size, err);
    }
    buf_free(&scan.respelled);
    return value;
}

json_t *json_in_parse(const char *text, size_t size, struct error *err)
{
    return parse(text, size, FREE_JSON_COST, err);
}

json_t *json_in_parse_export(const char *text, size_t size, struct error *err)
{
    return parse(text, size, FREE_EXPORT_COST, err);
}

json_t *json_in_parse_own(const char *text, size_t size, struct error *err)
{
    return parse(text, size, SIZE_MAX, err);
}

static const char *big_integer_digits(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && !*text && json_string_length(value) ? text + 1 : NULL;
}

static const char *spelled_number(const json_t *value)
{
    const char *digits = big_integer_digits(value);
    return digits ? digits : json_string_value(value);
}

const char *json_in_text(const json_t *value)
{
    return big_integer_digits(value) ? NULL : json_string_value(value);
}

bool json_in_is_number(const json_t *value)
{
    return json_is_number(value) || big_integer_digits(value);
}

bool json_in_double(const json_t *value, double *number)
{
    if (json_is_number(value)) {
        *number = json_number_value(value);
        return true;
    }
    const char *text = spelled_number(value);
    if (!text || strpbrk(text, "xX("))
        return false;
    char *end;
    *number = strtod(text, &end);
    if (isnan(*number)) /* "-nan" would be stored with a sign that is never printed */
        *number = NAN;
    return end > text && !*end;
}

static bool read_integer(const json_t *value, bool *negative, uint64_t *magnitude)
{
    if (json_is_integer(value)) {
        json_int_t number = json_integer_value(value);
        *negative = number < 0;
        *magnitude = *negative ? -(uint64_t)number : (uint64_t)number;
        return true;
    }
    if (json_is_real(value)) {
        /* Past 2^53 the sender's digits are already lost. */
        double size = fabs(json_real_value(value));
        *negative = json_real_value(value) < 0;
        *magnitude = size <= 0x1p53 ? (uint64_t)size : 0;
        return (double)*magnitude == size;
    }
    const char *text = spelled_number(value);
    *negative = text && *text == '-';
    return text && text_to_uint(text + *negative, UINT64_MAX, magnitude);
}

bool json_in_uint(const json_t *value, uint64_t max, uint64_t *number)
{
    bool negative;
    return read_integer(value, &negative, number) && !negative && *number <= max;
}

bool json_in_int(const json_t *value, int64_t min, int64_t max, int64_t *number)
{
    bool negative;
    uint64_t magnitude;
    if (!read_integer(value, &negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int64_t)(negative ? -magnitude : magnitude);
    return *number >= min && *number <= max;
}

json_t *json_in_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool json_in_mismatch(const char *path, const char *expected, const json_t *got, struct error *err)
{
    AUTO_BUF struct buf shown = {0};
    if (!got)
        buf_puts(&shown, "nothing");
    else if (json_is_object(got) || json_is_array(got))
        buf_puts(&shown, json_is_object(got) ? "an object" : "a list");
    else if (big_integer_digits(got))
        buf_puts(&shown, big_integer_digits(got));
    else
        json_out_value(&shown, got);
    return fail(err, ERR_MALFORMED, "%s: expected %s, got %.80s", path, expected, buf_text(&shown));
}

bool json_in_known_keys(json_t *object, const char *const *keys, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        const char *const *known = keys;
        while (*known && strcmp(*known, key) != 0)
            known++;
        if (*known)
            continue;
        AUTO_BUF struct buf list = {0};
        for (known = keys; *known; known++)
            buf_printf(&list, "%s%s", known == keys ? "" : ", ", *known);
        return fail(err, ERR_MALFORMED, "%.100s: unknown key; expected one of %s", key,
                    buf_text(&list));
    }
    return true;
}

json_t *json_text_or_null(const char *text)
{
    if (!text)
        return json_null();
    AUTO_BUF struct buf clean = {0};
    buf_add_utf8(&clean, text, strlen(text));
    return must(json_string_nocheck(buf_text(&clean)));
}
