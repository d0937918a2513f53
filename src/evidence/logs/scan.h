/* Small steps through a line. Each passes a NULL on, so that they can be chained. */
#pragma once

#include <stdbool.h>
#include <string.h>

enum { NO_NUMBER = -1 };

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

/* What follows `word`, if the text starts with it. */
static inline const char *skip_word(const char *at, const char *word)
{
    for (; at && *word; word++)
        at = *at == *word ? at + 1 : NULL;
    return at;
}

/* What follows the first `word` anywhere in the text. */
static inline const char *skip_past(const char *at, const char *word)
{
    const char *found = at ? strstr(at, word) : NULL;
    return found ? found + strlen(word) : NULL;
}

static inline const char *skip_spaces(const char *at)
{
    while (at && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* What follows a number of up to nine digits. Without one, `number` is left alone. */
static inline const char *skip_number(const char *at, int *number)
{
    if (!at || !is_digit(*at))
        return NULL;
    int value = 0;
    for (int digits = 0; is_digit(*at); at++) {
        if (++digits > 9)
            return NULL;
        value = value * 10 + (*at - '0');
    }
    *number = value;
    return at;
}

static inline int number_after(const char *text, const char *word)
{
    int number = NO_NUMBER;
    skip_number(skip_spaces(skip_past(text, word)), &number);
    return number;
}

static inline bool ends_with(const char *text, size_t size, const char *ending)
{
    size_t length = strlen(ending);
    return size >= length && memcmp(text + size - length, ending, length) == 0;
}

/* `words` ends with a NULL. */
static inline bool contains_any(const char *text, const char *const *words)
{
    while (*words && !skip_past(text, *words))
        words++;
    return *words != NULL;
}
