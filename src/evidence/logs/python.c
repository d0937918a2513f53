#include "python.h"

#include "base/mem.h"

static bool is_name_character(char c)
{
    return is_lower(c) || is_upper(c) || is_digit(c) || c == '_' || c == '.';
}

enum exception_look python_exception_look(const char *text)
{
    if (is_digit(*text))
        return NO_EXCEPTION;
    size_t size = 0;
    bool has_lower = false, has_dot = false;
    while (is_name_character(text[size])) {
        has_lower |= is_lower(text[size]);
        has_dot |= text[size++] == '.';
        /* A class that was defined in a function is named after it. */
        if (skip_word(text + size, "<locals>"))
            size += strlen("<locals>");
    }
    /* Ray wraps a task's exception as "RayTaskError(ValueError)". */
    const char *rest = text + size;
    if (*rest == '(' && ends_with(text, size, "RayTaskError"))
        rest = skip_past(rest, ")");
    bool is_whole_name = rest && (!*rest || (*rest == ':' && (!rest[1] || rest[1] == ' ')));
    if (!is_whole_name || !has_lower || !(has_dot || is_upper(*text)) || text[size - 1] == '.')
        return NO_EXCEPTION;

    if ((ends_with(text, size, "Error") && size > strlen("Error")) ||
        ends_with(text, size, "Exception") || ends_with(text, size, "ExceptionGroup") ||
        ends_with(text, size, "KeyboardInterrupt"))
        return ERROR_NAME;
    return ANY_NAME;
}

bool python_is_boxed(const char *text)
{
    return skip_word(text, "│") || skip_word(text, "╰") || skip_word(text, "╭");
}

bool python_is_header(const struct line *line)
{
    if (ends_with(line->text, line->size, "Traceback (most recent call last):"))
        return true;
    if (ends_with(line->text, line->size, ")") &&
        skip_word(line->text, "Traceback (most recent call last): (RANK "))
        return true;
    return ends_with(line->text, line->size, "╮") &&
           strstr(line->text, "Traceback (most recent call last)");
}

static char *format_frame(const char *path, const char *path_end, int number, const char *function)
{
    const char *slash = memrchr(path, '/', (size_t)(path_end - path));
    const char *name = slash ? slash + 1 : path;
    int name_size = (int)(path_end - name);
    if (!function)
        return xasprintf("%.*s:%d", name_size, name, number);
    return xasprintf("%.*s:%d in %.*s", name_size, name, number, (int)strcspn(function, " "),
                     function);
}

char *python_frame(const char *text)
{
    int number = 0;
    const char *path = skip_word(skip_spaces(text), "File \"");
    if (path) {
        const char *quote = strchr(path, '"');
        const char *rest = skip_number(skip_word(quote, "\", line "), &number);
        return rest ? format_frame(path, quote, number, skip_past(rest, " in ")) : NULL;
    }
    path = skip_word(text, "│ ");
    if (!path)
        return NULL;
    const char *colon = path + strcspn(path, ": ");
    const char *function = skip_word(skip_number(skip_word(colon, ":"), &number), " in ");
    return function ? format_frame(path, colon, number, function) : NULL;
}
