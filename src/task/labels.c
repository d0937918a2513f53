/* The kubelet writes each label and annotation as key=%q, in Go's notation for a string. */
#include "base/encoding.h"
#include "base/json_in.h"
#include "base/text.h"
#include "task/environment.h"

static bool read_digits(const char **at, int count, int base, uint32_t *value)
{
    for (*value = 0; count; count--, ++*at) {
        int digit = hex_digit_value(**at);
        if (digit < 0 || digit >= base)
            return false;
        *value = *value * (uint32_t)base + (uint32_t)digit;
    }
    return true;
}

static bool add_code_point(struct buf *out, uint32_t code)
{
    static const uint32_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code > 0x10FFFF)
        return false;
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_putc(out, (char)(leads[trailing] | code >> 6 * trailing));
    while (trailing--)
        buf_putc(out, (char)(0x80 | (code >> 6 * trailing & 0x3F)));
    return true;
}

/* `*at` is just past a backslash. */
static bool read_escape(const char **at, struct buf *out)
{
    static const char letters[] = "abfnrtv\\\"", meanings[] = "\a\b\f\n\r\t\v\\\"";
    char letter = **at;
    const char *simple = letter ? strchr(letters, letter) : NULL;
    *at += simple || letter == 'x' || letter == 'u' || letter == 'U';

    uint32_t value;
    if (letter == 'u' || letter == 'U')
        return read_digits(at, letter == 'u' ? 4 : 8, 16, &value) && add_code_point(out, value);
    if (simple)
        value = (uint32_t)meanings[simple - letters];
    else if (!(letter == 'x' ? read_digits(at, 2, 16, &value) : read_digits(at, 3, 8, &value)))
        return false;
    buf_putc(out, (char)value);
    return value <= UINT8_MAX;
}

static bool unquote(const char *at, struct buf *out)
{
    if (*at++ != '"')
        return false;
    while (*at && *at != '"') {
        char c = *at++;
        if (c != '\\')
            buf_putc(out, c);
        else if (!read_escape(&at, out))
            return false;
    }
    return text_equal(at, "\"");
}

static bool add_label(json_t *labels, char *line)
{
    const char *key = text_trim(strsep(&line, "="));
    AUTO_BUF struct buf bytes = {0}, value = {0};
    if (!line || !*key || !unquote(text_trim(line), &bytes))
        return false;
    buf_add_utf8(&value, bytes.data, bytes.size);
    return json_object_set_new(labels, key, json_text_or_null(buf_text(&value))) == 0;
}

json_t *labels_parse(const char *text, size_t size, struct error *err)
{
    text_skip_bom(&text, &size);
    AUTO_BUF struct buf copy = {0};
    buf_add_utf8(&copy, text, size);

    json_t *labels = must(json_object());
    char *rest = buf_text(&copy);
    for (size_t number = 1; rest; number++) {
        char *line = text_trim(strsep(&rest, "\n"));
        if (*line && !add_label(labels, line)) {
            error_set(err, ERR_ENVIRONMENT,
                      "line %zu: expected key=\"value\", as the Downward API writes it", number);
            json_decref(labels);
            return NULL;
        }
    }
    return labels;
}
