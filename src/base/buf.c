#include "base/buf.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

void buf_grow(struct buf *buf, size_t more)
{
    size_t doubled = buf->capacity ? buf->capacity * 2 : FIRST_CAPACITY;
    size_t needed = buf->size + more + 1;
    buf->capacity = doubled > needed ? doubled : needed;
    buf->data = xreallocarray(buf->data, buf->capacity, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    buf_puts(buf, text);
}

void buf_add_uint(struct buf *buf, uint64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    do
        digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    buf_add(buf, digits + at, sizeof digits - at);
}

/*
 * Most numbers are short decimals, for which printf is slow. Both operands of the division are
 * exact, so it rounds just as a reader of the digits will.
 */
static bool add_short_decimal(struct buf *buf, double number)
{
    const double limit = 1e15;
    for (uint64_t scale = 10; number >= 1e-4 && number * (double)scale < limit; scale *= 10) {
        uint64_t scaled = (uint64_t)(number * (double)scale + 0.5);
        if ((double)scaled / (double)scale != number)
            continue;
        buf_add_uint(buf, scaled / scale);
        size_t point = buf->size;
        buf_add_uint(buf, scale + scaled % scale); /* its leading 1 keeps the zeros */
        buf->data[point] = '.';
        return true;
    }
    return false;
}

void buf_add_double(struct buf *buf, double number)
{
    if (isnan(number)) {
        buf_puts(buf, "nan");
        return;
    }
    if (signbit(number)) {
        buf_putc(buf, '-');
        number = -number;
    }
    if (number < 1e16 && number == (double)(uint64_t)number) {
        buf_add_uint(buf, (uint64_t)number);
        buf_puts(buf, ".0");
        return;
    }
    if (add_short_decimal(buf, number))
        return;
    /* %g drops trailing zeros, so only a subnormal can need fewer than DBL_DIG places asked for. */
    char text[32];
    for (int digits = number < DBL_MIN ? 1 : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buf_puts(buf, text);
}

char *buf_text(struct buf *buf)
{
    *buf_extend(buf, 0) = '\0';
    return buf->data;
}

char *buf_take(struct buf *buf)
{
    char *text = xreallocarray(buf_text(buf), buf->size + 1, 1);
    *buf = (struct buf){0};
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
