/* /v1/roster, and the check-ins that make it. */
#include "handler.h"
#include "roster/membership/membership.h"

static bool has_every_row(struct http_request *request)
{
    return membership_watch_rows(context_of(request)->membership);
}

static uint64_t roster_version(struct http_request *request)
{
    const struct membership *membership = context_of(request)->membership;
    return membership_placement(membership)->expected && has_every_row(request)
               ? membership_revision(membership)
               : 0;
}

static bool get_roster(struct http_request *request, struct error *err)
{
    struct membership *membership = context_of(request)->membership;
    const struct roster *roster = membership_roster(membership, err);
    if (!roster)
        return false;
    if (!has_every_row(request) && !request->hold_expired)
        return membership_hold_for_chief(membership, request, has_every_row, err);
    struct roster_view view = membership_view(membership);
    view.is_public = !request->is_trusted;
    struct buf out = {0};
    roster_to_json(&out, roster, &view);
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool post_check_in(struct http_request *request, struct error *err)
{
    return membership_serve_check_in(context_of(request)->membership, request, err);
}

static bool get_hello(struct http_request *request, struct error *err)
{
    return membership_serve_hello(context_of(request)->membership, request, err);
}

static const struct route routes[] = {
    READ("/v1/roster", PUBLIC, "wait", get_roster, roster_version),
    READ("/v1/roster/hello", OPEN, "rank nonce job job_uid proof", get_hello, NULL),
    WRITE("POST", "/v1/roster/check-in", "", post_check_in),
};

const struct route_table roster_routes = {routes, COUNT_OF(routes)};
