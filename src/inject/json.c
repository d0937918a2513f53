#include "json.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"

enum { ESCAPE_SIZE = sizeof "\\uD83D" - 1 };

size_t json_object_size_at(const char *text, size_t size)
{
    if (text[strspn(text, " \t\n")] != '{')
        return 0;
    json_error_t error;
    json_auto_t *value = json_loadb(
        text, size, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    return value ? (size_t)error.position : 0;
}

static unsigned long escaped_unit(const char *escape)
{
    char digits[5] = "";
    memcpy(digits, escape + 2, 4);
    return strtoul(digits, NULL, 16);
}

/* YAML has no surrogate pairs. Returns how many bytes were taken. */
static size_t add_escape(struct buf *out, const char *at)
{
    unsigned long high = at[1] == 'u' ? escaped_unit(at) : 0;
    if (high < 0xD800 || high > 0xDBFF) {
        buf_add(out, at, 2);
        return 2;
    }
    unsigned long low = escaped_unit(at + ESCAPE_SIZE);
    buf_printf(out, "\\U%08lX", 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)));
    return 2 * ESCAPE_SIZE;
}

/* YAML forbids some characters and takes others for line breaks, so all beyond ASCII are escaped.
 */
static size_t add_wide_character(struct buf *out, const char *at, size_t size)
{
    size_t length = utf8_char_length(at, size);
    unsigned long code = (unsigned char)*at & (length == 1 ? 0x7FU : 0xFFU >> (length + 1));
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)at[i] & 0x3F);
    buf_printf(out, "\\U%08lX", code);
    return length;
}

void json_respell_as_yaml(struct buf *out, const char *json, size_t size)
{
    for (const char *at = json, *end = json + size; at < end;) {
        if (*at == '\\') {
            at += add_escape(out, at);
        } else if ((unsigned char)*at >= 0x7F) {
            at += add_wide_character(out, at, (size_t)(end - at));
        } else {
            buf_putc(out, (char)(*at == '\t' ? ' ' : *at));
            at++;
        }
    }
}
