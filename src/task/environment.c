#include "task/environment.h"

#include <ctype.h>

#include "base/json_in.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/text.h"
#include "task/task.h"

/* Patterns such as VC_*_HOSTS admit any number of names. Linux limits one variable to 128 KiB. */
enum { MAX_VARIABLES = 1024, MAX_NAME_BYTES = 128, MAX_KEPT_BYTES = 4 * MIB };

struct environment {
    json_t *variables;
    size_t bytes;
};

static size_t name_length(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && (isalnum((unsigned char)text[length]) || text[length] == '_'))
        length++;
    return length;
}

static bool is_wanted(const char *name)
{
    size_t length = strlen(name);
    return length <= MAX_NAME_BYTES && name_length(name, length) == length &&
           task_reads_variable(name);
}

static bool keep(struct environment *env, const char *name, const char *value, size_t size,
                 struct error *err)
{
    env->bytes += size;
    if (env->bytes > MAX_KEPT_BYTES || json_object_size(env->variables) == MAX_VARIABLES)
        return fail(err, ERR_TOO_LARGE, "%s: a launcher's variables may number %d and fill %d MiB",
                    name, MAX_VARIABLES, MAX_KEPT_BYTES / MIB);
    AUTO_FREE char *copy = xstrndup(value, size);
    const char *trimmed = text_trim(copy);
    if (*trimmed)
        json_object_set_new(env->variables, name, json_text_or_null(trimmed));
    return true;
}

/* Takes NAME=VALUE, and passes over any name that detection does not read. */
static bool keep_entry(struct environment *env, const char *entry, size_t size, struct error *err)
{
    size_t length = name_length(entry, size);
    if (length == size || entry[length] != '=')
        return true;
    AUTO_FREE char *name = xstrndup(entry, length);
    return !is_wanted(name) || keep(env, name, entry + length + 1, size - length - 1, err);
}

json_t *environment_from_process(char *const *variables)
{
    struct environment env = {.variables = must(json_object())};
    struct error ignored;
    for (; *variables; variables++)
        keep_entry(&env, *variables, strlen(*variables), &ignored);
    return env.variables;
}

static bool keep_members(struct environment *env, const char *body, size_t size, struct error *err)
{
    json_auto_t *object = json_in_parse(body, size, err);
    if (!object)
        return false;
    if (!json_is_object(object))
        return json_in_mismatch("the body", "an object of variables", object, err);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!is_wanted(name) || json_is_null(value))
            continue;
        AUTO_BUF struct buf text = {0};
        int64_t whole;
        if (json_in_text(value))
            buf_puts(&text, json_in_text(value));
        else if (json_in_int(value, INT64_MIN, INT64_MAX, &whole))
            json_out_int(&text, whole);
        else if (json_is_real(value) || json_is_boolean(value))
            json_out_value(&text, value);
        else
            return json_in_mismatch(name, "a string or a number", value, err);
        if (!keep(env, name, buf_text(&text), text.size, err))
            return false;
    }
    return true;
}

static bool is_blank(const char *text, size_t size)
{
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return !size;
}

/* Names such as my.setting are legal, but a line of some longer value seldom starts like one. */
static bool starts_with_name(const char *line, size_t size)
{
    size_t length = 0;
    while (length < size && (isalnum((unsigned char)line[length]) || strchr("_.-", line[length])))
        length++;
    return length && length < size && line[length] == '=';
}

/*
 * Plain `env` output cannot tell a new variable from the next line of a value, so it is taken only
 * if every line is a variable. No error quotes the body, which may hold secrets.
 */
static bool keep_entries(struct environment *env, const char *body, size_t size, struct error *err)
{
    char separator = memchr(body, '\0', size) ? '\0' : '\n';
    if (!memchr(body, separator, size))
        return fail(err, ERR_MALFORMED,
                    "the body has no NUL or newline between variables, as when curl -d drops them; "
                    "send `env -0` with --data-binary, or a JSON object");
    for (size_t at = 0, number = 1, length; at < size; at += length + 1, number++) {
        const char *entry = body + at, *end = memchr(entry, separator, size - at);
        length = end ? (size_t)(end - entry) : size - at;
        if (is_blank(entry, length))
            continue;
        if (separator == '\n' && !starts_with_name(entry, length))
            return fail(err, ERR_MALFORMED,
                        "line %zu is not NAME=VALUE; send the output of `env -0` with curl "
                        "--data-binary, or a JSON object",
                        number);
        if (!memchr(entry, '=', length))
            return fail(err, ERR_MALFORMED,
                        "entry %zu is not NAME=VALUE; expected the output of `env -0`, or a JSON "
                        "object in UTF-8",
                        number);
        if (!keep_entry(env, entry, length, err))
            return false;
    }
    return true;
}

static bool keep_body(struct environment *env, const char *body, size_t size, struct error *err)
{
    text_skip_bom(&body, &size);
    if (is_blank(body, size))
        return fail(err, ERR_MALFORMED,
                    "the body is empty; expected the output of `env -0`, or a JSON object");
    const char *first = body;
    while (isspace((unsigned char)*first))
        first++;
    return *first == '{' || *first == '[' ? keep_members(env, body, size, err)
                                          : keep_entries(env, body, size, err);
}

json_t *environment_parse(const char *body, size_t size, struct error *err)
{
    struct environment env = {.variables = must(json_object())};
    if (keep_body(&env, body, size, err))
        return env.variables;
    json_decref(env.variables);
    return NULL;
}
