/* The sidecar's values as text, and how wide that text is. */
#include <stdlib.h>

#include "base/text.h"
#include "views.h"

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_in_text(json_in_get(object, key));
    return text ? text : "";
}

uint64_t uint_at(const json_t *object, const char *key)
{
    uint64_t number;
    return json_in_uint(json_in_get(object, key), UINT64_MAX, &number) ? number : 0;
}

static void add_scalar(struct buf *buf, const json_t *value)
{
    double number;
    if (json_in_text(value))
        buf_puts(buf, json_in_text(value));
    else if (json_is_integer(value))
        buf_printf(buf, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_in_double(value, &number))
        buf_printf(buf, "%.6g", number);
}

void buf_add_value(struct buf *buf, const json_t *value)
{
    add_scalar(buf, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_puts(buf, i ? "," : "");
        add_scalar(buf, json_array_get(value, i));
    }
}

void buf_add_quoted(struct buf *buf, const char *text, size_t most)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = text_trim(copy);
    size_t left = *rest != '\0';
    for (const char *c = rest; *c; c++)
        left += *c == '\n';
    if (left > most)
        buf_puts(buf, "  | ...\n");
    for (; left; left--) {
        char *line = strsep(&rest, "\n");
        if (left > most)
            continue;
        size_t length = strlen(line);
        if (length && line[length - 1] == '\r')
            line[length - 1] = '\0';
        buf_puts(buf, "  | ");
        buf_add_printable(buf, line);
        buf_putc(buf, '\n');
    }
}

/* The main blocks of combining and of wide characters. wcwidth() would need locale files. */
static size_t char_width(uint32_t c)
{
    static const struct {
        uint32_t first, last;
        size_t width;
    } blocks[] = {
        {0x0300, 0x036F, 0}, {0x1100, 0x115F, 2},   {0x200B, 0x200F, 0},   {0x2E80, 0xA4CF, 2},
        {0xAC00, 0xD7A3, 2}, {0xF900, 0xFAFF, 2},   {0xFE00, 0xFE0F, 0},   {0xFF01, 0xFF60, 2},
        {0xFFE0, 0xFFE6, 2}, {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2},
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (c >= blocks[i].first && c <= blocks[i].last)
            return blocks[i].width;
    return 1;
}

size_t display_width(const char *text)
{
    size_t width = 0;
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        length = utf8_char_length(text, left);
        if (length < 2) {
            width += length = 1;
            continue;
        }
        uint32_t c = (unsigned char)text[0] & (0x7F >> length);
        for (size_t i = 1; i < length; i++)
            c = c << 6 | ((unsigned char)text[i] & 0x3F);
        width += char_width(c);
    }
    return width;
}
