/* /livez, /healthz, /readyz and /v1/wait. */
#include "base/clock.h"
#include "handler.h"
#include "routes/readiness/readiness.h"

#define DEFAULT_WAIT (60 * SECOND)

static bool reply_ok(struct http_request *request)
{
    return http_reply_static(request, TYPE_TEXT, "ok\n", 3);
}

static bool get_live(struct http_request *request, UNUSED struct error *err)
{
    return reply_ok(request);
}

static uint64_t ready_version(struct http_request *request)
{
    return !request->target.query_count;
}

static bool get_ready(struct http_request *request, struct error *err)
{
    return readiness_check(context_of(request)->readiness, &request->target, err) &&
           reply_ok(request);
}

static bool get_wait(struct http_request *request, struct error *err)
{
    uint64_t timeout = DEFAULT_WAIT;
    bool is_over;
    return http_query_duration(request, "timeout", &timeout, err) &&
           readiness_wait(context_of(request)->readiness, request, timeout, &is_over, err) &&
           (!is_over || reply_ok(request));
}

static const struct route routes[] = {
    READ("/livez", OPEN, NULL, get_live, fixed_version),
    READ("/healthz", OPEN, NULL, get_live, fixed_version),
    READ("/readyz", OPEN, "for", get_ready, ready_version),
    READ("/v1/wait", PRIVATE, "for timeout", get_wait, NULL),
};

const struct route_table probe_routes = {routes, COUNT_OF(routes)};
