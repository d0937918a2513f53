#include "base/json_split.h"

#include <ctype.h>
#include <string.h>

void json_span_trim(struct json_span *span)
{
    while (span->at < span->end && isspace((unsigned char)*span->at))
        span->at++;
    while (span->end > span->at && isspace((unsigned char)span->end[-1]))
        span->end--;
}

/* The first `wanted` that is outside all strings and inner brackets, or the end. */
static const char *find_outermost(const char *at, const char *end, char wanted)
{
    long depth = 0;
    for (bool in_string = false; at < end; at++) {
        if (in_string && *at == '\\' && at + 1 < end)
            at++;
        else if (*at == '"')
            in_string = !in_string;
        else if (!in_string && !depth && *at == wanted)
            break;
        else if (!in_string)
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return at;
}

bool json_split_open(struct json_span *span, char bracket)
{
    json_span_trim(span);
    if (span->end - span->at < 2 || *span->at != bracket ||
        find_outermost(span->at + 1, span->end, bracket == '{' ? '}' : ']') != span->end - 1)
        return false;
    span->at++;
    span->end--;
    return true;
}

bool json_split_next(struct json_span *rest, char separator, struct json_span *piece)
{
    json_span_trim(rest);
    if (rest->at == rest->end)
        return false;
    *piece = (struct json_span){rest->at, find_outermost(rest->at, rest->end, separator)};
    rest->at = piece->end + (piece->end < rest->end);
    json_span_trim(piece);
    return true;
}

bool json_span_is(struct json_span span, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(span.end - span.at) == length && memcmp(span.at, text, length) == 0;
}
