#include "internal.h"

static bool matches(const char *pattern, const struct target *target)
{
    for (size_t i = 0; i < target->segment_count; i++) {
        if (*pattern++ != '/')
            return false;
        if (*pattern == '{') {
            pattern = strchr(pattern, '}') + 1;
            if (pattern[-2] == '.')
                return true;
            continue;
        }
        for (const char *c = target->segments[i]; *c; c++, pattern++)
            if (*c != *pattern || *c == '/')
                return false;
    }
    return !*pattern || (!target->segment_count && !pattern[1]);
}

bool router_resolve(struct exchange *exchange, const struct http_config *config, const char *method,
                    struct error *err)
{
    struct http_request *request = &exchange->request;
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (const struct route *route = config->routes; route < config->routes + config->route_count;
         route++) {
        if (!matches(route->pattern, &request->target))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            request->route = route;
            return true;
        }
        const char *methods = strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method;
        if (!exchange->allow)
            exchange->allow = methods;
        else if (!strstr(exchange->allow, methods))
            exchange->allow = arena_printf(&request->arena, "%s, %s", exchange->allow, methods);
    }
    if (exchange->allow)
        return fail(err, ERR_METHOD, "this path takes %s, not %.20s", exchange->allow, method);
    return fail(err, ERR_NOT_FOUND, "no route is %.200s; GET /openapi.json lists them all",
                exchange->uri);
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

/* A misspelt parameter that was ignored would give a wrong answer that looks right. */
bool router_check_query(const struct http_request *request, struct error *err)
{
    const char *known = request->route->query;
    for (size_t i = 0; known && i < request->target.query_count; i++) {
        const char *name = request->target.query[i].name;
        bool is_cache_buster = *name == '_';
        if (!is_cache_buster && !has_word(known, name))
            return fail(err, ERR_MALFORMED,
                        "%.100s: unknown query parameter; this route takes %s%s", name,
                        *known ? "these: " : "none", known);
    }
    return true;
}
