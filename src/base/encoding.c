#include "base/encoding.h"

#include <ctype.h>

static const char base64_alphabet[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int hex_digit_value(char digit)
{
    if (!isxdigit((unsigned char)digit))
        return -1;
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

void hex_encode(struct buf *out, const void *bytes, size_t size)
{
    char *text = buf_extend(out, size * 2);
    for (size_t i = 0; i < size; i++) {
        unsigned byte = ((const unsigned char *)bytes)[i];
        *text++ = "0123456789abcdef"[byte >> 4];
        *text++ = "0123456789abcdef"[byte & 15];
    }
}

bool hex_decode(struct buf *out, const char *text)
{
    for (; *text; text += 2) {
        int high = hex_digit_value(text[0]), low = hex_digit_value(text[1]);
        if (high < 0 || low < 0)
            return false;
        buf_putc(out, (char)(high << 4 | low));
    }
    return true;
}

void base64_encode(struct buf *out, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 3) {
        size_t taken = size - at < 3 ? size - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < taken; i++)
            group |= (uint32_t)((const unsigned char *)bytes)[at + i] << (16 - 8 * i);
        char *text = memset(buf_extend(out, 4), '=', 4);
        for (size_t i = 0; i <= taken; i++)
            text[i] = base64_alphabet[group >> (18 - 6 * i) & 63];
    }
}

bool base64_decode(struct buf *out, const char *text)
{
    uint32_t group = 0;
    unsigned bits = 0;
    for (; *text && *text != '='; text++) {
        const char *at = strchr(base64_alphabet, *text == '-' ? '+' : *text == '_' ? '/' : *text);
        if (!at)
            return false;
        group = group << 6 | (uint32_t)(at - base64_alphabet);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            buf_putc(out, (char)(group >> bits));
        }
    }
    return bits < 6 && text[strspn(text, "=")] == '\0';
}

void percent_encode(struct buf *out, const char *text, const char *keep)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(keep, *text))
            buf_putc(out, *text);
        else
            buf_printf(out, "%%%02X", (unsigned char)*text);
    }
}
