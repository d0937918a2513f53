#include "io/http/target.h"

#include "base/encoding.h"
#include "base/text.h"

static const char *decode(const char *text, size_t length, bool is_query, struct arena *arena,
                          struct error *err)
{
    char *decoded = arena_alloc(arena, length + 1);
    size_t size = 0;
    for (size_t at = 0; at < length; at++) {
        int byte = is_query && text[at] == '+' ? ' ' : text[at];
        if (byte == '%') {
            int high = length - at > 2 ? hex_digit_value(text[at + 1]) : -1;
            int low = high < 0 ? -1 : hex_digit_value(text[at + 2]);
            byte = low < 0 ? 0 : high << 4 | low;
            at += 2;
        }
        decoded[size++] = (char)byte;
    }
    if (strlen(decoded) == size && utf8_is_valid(decoded, size))
        return decoded;
    error_set(err, ERR_MALFORMED, "%s: expected percent-encoded UTF-8 without NUL, got \"%.*s\"",
              is_query ? "query" : "path", length < 100 ? (int)length : 100, text);
    return NULL;
}

static bool parse_path(const char *at, const char *end, struct arena *arena, struct target *target,
                       struct error *err)
{
    while ((at += strspn(at, "/")) < end) {
        if (target->segment_count == MAX_SEGMENTS)
            return fail(err, ERR_NOT_FOUND, "no route has so long a path");
        size_t length = strcspn(at, "/?");
        const char *segment = decode(at, length, false, arena, err);
        if (!segment)
            return false;
        target->segments[target->segment_count++] = segment;
        at += length;
    }
    return true;
}

static bool is_cache_buster(const char *name)
{
    return *name == '_';
}

/* Appends each parameter that the answer depends on to `resource`. */
static bool parse_query(const char *at, char *resource, struct arena *arena, struct target *target,
                        struct error *err)
{
    size_t most = 1;
    for (const char *c = at; *c; c++)
        most += *c == '&';
    target->query = arena_array(arena, most, sizeof *target->query);

    char separator = '?';
    for (size_t length; *(at += strspn(at, "&")); at += length) {
        length = strcspn(at, "&");
        size_t name_length = strcspn(at, "&="), value_at = name_length + (name_length < length);
        const char *name = decode(at, name_length, true, arena, err);
        const char *value =
            name ? decode(at + value_at, length - value_at, true, arena, err) : NULL;
        if (!value)
            return false;
        target->query[target->query_count++] = (struct query_param){name, value};
        if (strcmp(name, "wait") != 0 && !is_cache_buster(name)) {
            *resource++ = separator;
            separator = '&';
            resource = mempcpy(resource, at, length);
        }
    }
    return true;
}

bool target_parse(const char *text, struct arena *arena, struct target *target, struct error *err)
{
    *target = (struct target){0};
    const char *authority = text_after(text, "http://"); /* as a proxy sends it */
    if (authority)
        text = authority + strcspn(authority, "/?");
    else if (*text != '/')
        return fail(err, ERR_MALFORMED, "path: expected it to start with a slash");

    size_t path_length = strcspn(text, "?");
    char *resource = memcpy(arena_alloc(arena, strlen(text) + 1), text, path_length);
    target->resource = resource;
    return parse_path(text, text + path_length, arena, target, err) &&
           (!text[path_length] ||
            parse_query(text + path_length + 1, resource + path_length, arena, target, err));
}

const char *target_query(const struct target *target, const char *name)
{
    for (size_t i = target->query_count; i-- > 0;)
        if (strcmp(target->query[i].name, name) == 0)
            return target->query[i].value;
    return NULL;
}

static bool has_word(const char *words, const char *word)
{
    for (size_t length; *(words += strspn(words, " ")); words += length) {
        length = strcspn(words, " ");
        if (length == strlen(word) && memcmp(words, word, length) == 0)
            return true;
    }
    return false;
}

bool target_check_query(const struct target *target, const char *known, struct error *err)
{
    for (size_t i = 0; known && i < target->query_count; i++) {
        const char *name = target->query[i].name;
        if (!is_cache_buster(name) && !has_word(known, name))
            return fail(err, ERR_MALFORMED,
                        "%.100s: unknown query parameter; this route takes %s%s", name,
                        *known ? "these: " : "none", known);
    }
    return true;
}
