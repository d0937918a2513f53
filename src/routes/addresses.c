/* /v1/addresses. */
#include "handler.h"
#include "task/identity/answers.h"

static bool get_addresses(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_addresses(context_of(request)->identity, &request->target, &out, err);
    return type && http_reply(request, 200, type, &out);
}

static const struct route routes[] = {
    READ("/v1/addresses", PRIVATE, ADDRESS_QUERY, get_addresses, task_version),
    READ("/v1/addresses/release", PRIVATE, RELEASE_QUERY, get_addresses, task_version),
    READ("/v1/addresses/pool", PRIVATE, POOL_QUERY, get_addresses, task_version),
    READ("/v1/addresses/{field...}", PRIVATE, ADDRESS_QUERY, get_addresses, task_version),
};

const struct route_table address_routes = {routes, COUNT_OF(routes)};
