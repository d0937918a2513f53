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
    /* A poller repeats one path. A pattern with a variable is not kept: it may hide a plain one. */
    const struct route **last = &request->connection->last_plain_route;
    if (*last && matches((*last)->pattern, &request->target) && !strcmp((*last)->method, wanted)) {
        request->route = *last;
        return true;
    }
    for (const struct route *route = config->routes; route < config->routes + config->route_count;
         route++) {
        if (!matches(route->pattern, &request->target))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            request->route = route;
            *last = strchr(route->pattern, '{') ? NULL : route;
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
