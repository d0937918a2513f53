#include "io/http/cors.h"

#include "base/text.h"
#include "internal.h"

const char *cors_parse_origin(const char *text, struct arena *arena, struct error *err)
{
    char *origin = text_to_lower(arena_strdup(arena, text));
    size_t length = strlen(origin);
    if (length && origin[length - 1] == '/')
        origin[--length] = '\0';
    const char *plain = text_after(origin, "http://"), *secure = text_after(origin, "https://");
    const char *authority = plain ? plain : secure;
    if (text_equal(origin, "*"))
        return origin;
    if (!authority || !*authority ||
        authority[strspn(authority, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]")]) {
        error_set(err, ERR_MALFORMED, "expected http[s]://HOST[:PORT] or *, got \"%s\"", text);
        return NULL;
    }
    /* A browser leaves the scheme's own port out. */
    char *port = strrchr(authority, ':');
    if (text_equal(port, plain ? ":80" : ":443"))
        *port = '\0';
    return origin;
}

/* Counts from 1, so that 0 is none. */
static unsigned number_of(const struct access_policy *policy, const char *origin)
{
    for (unsigned i = 0; i < policy->origins.count; i++)
        if (text_equal(policy->origins.items[i], origin))
            return i + 1;
    return 0;
}

bool cors_names_origin(const struct access_policy *policy, const char *origin)
{
    return number_of(policy, origin) && !text_equal(origin, "*");
}

bool cors_begin(struct http_request *request, const char *method)
{
    const struct access_policy *policy = &request->connection->server->config.access;
    const char *origin = policy->origins.count ? http_header(request, "Origin") : NULL;
    if (!origin)
        return false;
    unsigned number = number_of(policy, origin);
    if (!number)
        number = number_of(policy, "*");
    request->connection->exchange.origin_number = number;
    return number && text_equal(method, "OPTIONS");
}

void cors_answer_preflight(struct http_request *request)
{
    http_reply(request, MHD_HTTP_NO_CONTENT, NULL, &(struct buf){0});
    http_add_header(request, "Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE");
    http_add_header(request, "Access-Control-Allow-Headers",
                    "Authorization, X-Rollcall-Token, If-None-Match, Content-Type, Accept");
    http_add_header(request, "Access-Control-Max-Age", "600");
}

void cors_add_headers(struct http_request *request)
{
    const struct access_policy *policy = &request->connection->server->config.access;
    unsigned number = request->connection->exchange.origin_number;
    if (policy->origins.count)
        http_add_header(request, "Vary", "Origin");
    if (!number)
        return;
    http_add_header(request, "Access-Control-Allow-Origin", policy->origins.items[number - 1]);
    http_add_header(request, "Access-Control-Expose-Headers", "ETag, Location, Retry-After");
}
