#include "base/text.h"

#include <ctype.h>

bool text_list_has(const struct text_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return true;
    return false;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

char *text_to_lower(char *text)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

bool text_to_uint(const char *text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    do {
        if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value) || value > max)
            return false;
    } while (*++text);
    *number = value;
    return true;
}

void text_skip_bom(const char **text, size_t *size)
{
    if (*size >= 3 && memcmp(*text, "\xEF\xBB\xBF", 3) == 0) {
        *text += 3;
        *size -= 3;
    }
}

static bool is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t utf8_char_length(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
    if (!length || length > size)
        return 0;

    /* The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF. */
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if (!is_continuation(text[i]))
            return 0;
    return length;
}

size_t utf8_head_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && is_continuation(text[length]))
        length--;
    return length;
}

const char *utf8_tail(const char *text, size_t most)
{
    size_t length = strlen(text);
    const char *tail = length > most ? text + length - most : text;
    while (is_continuation(*tail))
        tail++;
    return tail;
}

bool utf8_is_valid(const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_char_length(text + at, size - at);
        if (!length)
            return false;
    }
    return true;
}

bool text_is_host_name(const char *text)
{
    return *text && *text != '-' &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_")];
}

void buf_add_utf8(struct buf *buf, const char *text, size_t size)
{
    for (size_t start = 0, at = 0; start < size; start = ++at) {
        for (size_t length;
             at < size && text[at] && (length = utf8_char_length(text + at, size - at));)
            at += length;
        buf_add(buf, text + start, at - start);
        buf_puts(buf, at < size ? UTF8_REPLACEMENT : "");
    }
}

void buf_add_printable(struct buf *buf, const char *text)
{
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        unsigned char first = (unsigned char)*text;
        length = utf8_char_length(text, left);
        bool is_c1_control = length == 2 && first == 0xC2 && (unsigned char)text[1] < 0xA0;
        if (length && first >= ' ' && first != 0x7F && !is_c1_control) {
            buf_add(buf, text, length);
            continue;
        }
        length = 1;
        if (first == '\n')
            buf_puts(buf, "\\n");
        else
            buf_printf(buf, "\\x%02x", first);
    }
}

uint64_t text_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

bool text_is_plain(const char *text)
{
    AUTO_BUF struct buf printable = {0};
    buf_add_printable(&printable, text);
    return utf8_is_valid(text, strlen(text)) && printable.size == strlen(text);
}

void text_list_add(struct text_list *list, const char *text, struct arena *arena)
{
    const char **items = arena_array(arena, list->count + 2, sizeof *items);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count++] = text;
    list->items = items;
}
