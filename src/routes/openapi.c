/* /openapi.json. */
#include "base/embed.h"
#include "handler.h"

EMBED(openapi, "api/openapi.json");

static bool get_openapi(struct http_request *request, UNUSED struct error *err)
{
    return http_reply_static(request, TYPE_JSON, openapi, (size_t)(openapi_end - openapi));
}

static const struct route routes[] = {
    READ("/openapi.json", PRIVATE, NULL, get_openapi, fixed_version),
};

const struct route_table openapi_routes = {routes, COUNT_OF(routes)};
