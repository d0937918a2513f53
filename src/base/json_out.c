#include "base/json_out.h"

#include <math.h>

#include "base/text.h"

static void separate(struct buf *out)
{
    if (!out->size)
        return;
    char last = out->data[out->size - 1];
    if (last != '{' && last != '[' && last != ':' && last != ',' && last != '\n')
        buf_putc(out, ',');
}

void json_out_raw(struct buf *out, const char *json, size_t size)
{
    separate(out);
    buf_add(out, json, size);
}

void json_out_open(struct buf *out, char bracket)
{
    separate(out);
    buf_putc(out, bracket);
}

void json_out_key(struct buf *out, const char *key)
{
    json_out_text(out, key);
    buf_putc(out, ':');
}

/* Writes the character at `text`, which is not plain ASCII, and returns its length. */
static size_t add_special(struct buf *out, const char *text)
{
    static const char escaped[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *known = strchr(escaped, *text);
    size_t length = utf8_char_length(text, strnlen(text, 4));
    if (known)
        buf_add(out, (char[]){'\\', letters[known - escaped]}, 2);
    else if (length == 1)
        buf_printf(out, "\\u%04x", (unsigned)*text);
    else if (length)
        buf_add(out, text, length);
    else
        buf_puts(out, UTF8_REPLACEMENT);
    return length ? length : 1;
}

void json_out_text(struct buf *out, const char *text)
{
    if (!text) {
        json_out_null(out);
        return;
    }
    json_out_open(out, '"');
    while (*text) {
        const char *plain = text;
        while ((signed char)*text >= ' ' && *text != '"' && *text != '\\')
            text++;
        buf_add(out, plain, (size_t)(text - plain));
        if (*text)
            text += add_special(out, text);
    }
    buf_putc(out, '"');
}

void json_out_int(struct buf *out, int64_t number)
{
    separate(out);
    if (number < 0)
        buf_putc(out, '-');
    buf_add_uint(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_out_uint(struct buf *out, uint64_t number)
{
    separate(out);
    buf_add_uint(out, number);
}

void json_out_double(struct buf *out, double number)
{
    if (!isfinite(number)) {
        json_out_text(out, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
        return;
    }
    separate(out);
    buf_add_double(out, number);
}

void json_out_bool(struct buf *out, bool value)
{
    separate(out);
    buf_puts(out, value ? "true" : "false");
}

void json_out_null(struct buf *out)
{
    json_out_raw(out, "null", 4);
}

void json_out_value(struct buf *out, const json_t *value)
{
    const char *key;
    size_t index;
    json_t *item;
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        json_out_open(out, '{');
        json_object_foreach ((json_t *)value, key, item) {
            json_out_key(out, key);
            json_out_value(out, item);
        }
        buf_putc(out, '}');
        break;
    case JSON_ARRAY:
        json_out_open(out, '[');
        json_array_foreach (value, index, item)
            json_out_value(out, item);
        buf_putc(out, ']');
        break;
    case JSON_STRING:
        json_out_text(out, json_string_value(value));
        break;
    case JSON_INTEGER:
        json_out_int(out, json_integer_value(value));
        break;
    case JSON_REAL:
        json_out_double(out, json_real_value(value));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        json_out_bool(out, json_is_true(value));
        break;
    case JSON_NULL:
        json_out_null(out);
        break;
    }
}

void json_put_text(struct buf *out, const char *key, const char *text)
{
    json_out_key(out, key);
    json_out_text(out, text);
}

void json_put_int(struct buf *out, const char *key, int64_t number)
{
    json_out_key(out, key);
    json_out_int(out, number);
}

void json_put_uint(struct buf *out, const char *key, uint64_t number)
{
    json_out_key(out, key);
    json_out_uint(out, number);
}

void json_put_bool(struct buf *out, const char *key, bool value)
{
    json_out_key(out, key);
    json_out_bool(out, value);
}

void json_put_open(struct buf *out, const char *key, char bracket)
{
    json_out_key(out, key);
    json_out_open(out, bracket);
}

void json_put_int_if(struct buf *out, const char *key, bool known, int64_t number)
{
    json_out_key(out, key);
    if (known)
        json_out_int(out, number);
    else
        json_out_null(out);
}

void json_put_double_if(struct buf *out, const char *key, bool known, double number)
{
    json_out_key(out, key);
    if (known)
        json_out_double(out, number);
    else
        json_out_null(out);
}
