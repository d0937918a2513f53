#include "http/access.h"

#include <strings.h>

#include "base/endpoint.h"
#include "base/text.h"

static bool offers(const char *token, const char *header)
{
    if (!header)
        return false;
    AUTO_FREE char *copy = xstrdup(header);
    return token_matches(token, text_trim(copy));
}

static bool has_token(const char *token, const struct caller *caller)
{
    const char *scheme = caller->authorization;
    bool is_bearer = scheme && strncasecmp(scheme, "Bearer ", strlen("Bearer ")) == 0;
    return offers(token, caller->token) || (is_bearer && offers(token, scheme + strlen("Bearer ")));
}

static bool names_loopback(const char *authority, struct endpoint *endpoint)
{
    struct error ignored;
    return authority && endpoint_parse(authority, endpoint, &ignored) &&
           host_is_loopback(endpoint->host);
}

/* A browser on this host is on loopback too, whichever site's page is driving it. */
static bool is_no_foreign_page(const struct caller *caller, struct error *err)
{
    struct endpoint host, origin;
    if (!names_loopback(caller->host, &host))
        return fail(err, ERR_FORBIDDEN,
                    "Host: expected localhost or a loopback address from a caller without a token");
    if (caller->origin && (!names_loopback(text_after(caller->origin, "http://"), &origin) ||
                           origin.port != host.port))
        return fail(err, ERR_FORBIDDEN, "Origin: another site's page may not call without a token");
    return true;
}

bool access_is_trusted(const struct access_policy *policy, const struct caller *caller,
                       struct error *err)
{
    const char *token = token_current(policy->token);
    if (token && has_token(token, caller))
        return true;
    /* Not all of 127/8: a mesh's proxy relays outside traffic from 127.0.0.6. */
    bool is_loopback =
        text_equal(caller->address, "127.0.0.1") || text_equal(caller->address, "::1");
    if (is_loopback && (!token || policy->trusts_loopback))
        return is_no_foreign_page(caller, err);
    if (!token)
        return fail(err, ERR_FORBIDDEN,
                    "only 127.0.0.1 and ::1 are served, and this caller is %s: set --token or "
                    "--token-file, or --public-read",
                    caller->address);
    return fail(err, ERR_UNAUTHORIZED,
                "%s: send the sidecar's --token as Authorization: Bearer or X-Rollcall-Token",
                caller->token || caller->authorization ? "the token is wrong"
                                                       : "a token is needed");
}
