#include "io/http/access.h"

#include <strings.h>

#include "base/endpoint.h"
#include "base/text.h"
#include "io/http/cors.h"
#include "io/net/peer.h"
#include "io/net/team_token.h"

static bool offers(const char *token, const char *header)
{
    if (!header)
        return false;
    AUTO_FREE char *copy = xstrdup(header);
    return token_matches(token, text_trim(copy));
}

static const char *bearer_token(const struct caller *caller)
{
    const char *scheme = caller->authorization;
    bool is_bearer = scheme && strncasecmp(scheme, "Bearer ", strlen("Bearer ")) == 0;
    return is_bearer ? scheme + strlen("Bearer ") : NULL;
}

static bool has_token(struct token *secret, const struct caller *caller)
{
    const char *token = token_current(secret);
    return token && (offers(token, caller->token) || offers(token, bearer_token(caller)));
}

const char *access_team(const struct access_policy *policy, const struct caller *caller,
                        struct arena *arena)
{
    const char *offered = caller->token ? caller->token : bearer_token(caller);
    const char *token = offered && strchr(offered, '.') ? token_current(policy->token) : NULL;
    return token ? team_token_namespace(text_trim(arena_strdup(arena, offered)), token, arena)
                 : NULL;
}

static bool names_loopback(const char *authority, struct endpoint *endpoint)
{
    struct error ignored;
    return authority && endpoint_parse(authority, endpoint, &ignored) &&
           host_is_loopback(endpoint->host);
}

/* A browser on this host is on loopback too, whichever site's page is driving it. */
static unsigned privileges_of_loopback(const struct access_policy *policy,
                                       const struct caller *caller, struct error *err)
{
    struct endpoint host, origin;
    if (!names_loopback(caller->host, &host))
        return fail(err, ERR_FORBIDDEN,
                    "Host: expected localhost or a loopback address from a caller without a token");
    if (!caller->origin || (names_loopback(text_after(caller->origin, "http://"), &origin) &&
                            origin.port == host.port))
        return MAY_DO_ALL;
    error_set(err, ERR_FORBIDDEN, "Origin: another site's page may not call without a token");
    return cors_names_origin(policy, caller->origin) ? MAY_READ : 0;
}

static unsigned privileges_of_lesser_token(const struct access_policy *policy,
                                           const struct caller *caller, struct error *err)
{
    unsigned privileges = (has_token(policy->read_token, caller) ? MAY_READ : 0) |
                          (has_token(policy->push_token, caller) ? MAY_PUSH : 0);
    if (privileges)
        error_set(err, ERR_FORBIDDEN, "%s",
                  privileges & MAY_READ ? "this is the --read-token, which can change nothing"
                                        : "this is the --push-token, which can only POST /v1/push");
    return privileges;
}

static void refuse_stranger(const struct access_policy *policy, const struct caller *caller,
                            unsigned needed, struct error *err)
{
    const char *flag = needed == MAY_READ && policy->read_token->value   ? "--read-token"
                       : needed == MAY_PUSH && policy->push_token->value ? "--push-token"
                       : policy->token->value                            ? "--token"
                                                                         : NULL;
    if (flag)
        error_set(err, ERR_UNAUTHORIZED,
                  "%s: send the sidecar's %s as Authorization: Bearer or X-Rollcall-Token",
                  caller->token || caller->authorization ? "the token is wrong"
                                                         : "a token is needed",
                  flag);
    else if (policy->read_token->value || policy->push_token->value)
        error_set(err, ERR_FORBIDDEN, "no token of this sidecar's allows that: set %s",
                  needed == MAY_READ   ? "--read-token"
                  : needed == MAY_PUSH ? "--push-token"
                                       : "--token");
    else
        error_set(
            err, ERR_FORBIDDEN, "only 127.0.0.1 and ::1 are served, and this caller is %s: set %s",
            caller->address,
            needed == MAY_PUSH ? "--push-token" : "--token or --token-file, or --public-read");
}

unsigned access_privileges(const struct access_policy *policy, const struct caller *caller,
                           unsigned needed, struct error *err)
{
    if (has_token(policy->token, caller))
        return MAY_DO_ALL;
    unsigned privileges = privileges_of_lesser_token(policy, caller, err);
    if (privileges)
        return privileges;
    /* Not all of 127/8: a mesh's proxy relays outside traffic from 127.0.0.6. */
    bool is_loopback =
        text_equal(caller->address, "127.0.0.1") || text_equal(caller->address, "::1");
    bool has_main_token = policy->token->value && !policy->token->is_derived;
    bool has_tokens = has_main_token || (!policy->is_embedded &&
                                         (policy->read_token->value || policy->push_token->value));
    if (!is_loopback || (has_tokens && !policy->trusts_loopback)) {
        refuse_stranger(policy, caller, needed, err);
        return 0;
    }
    if (policy->trusts_loopback || *caller->is_neighbours ||
        (*caller->is_neighbours = peer_is_trusted_neighbour(caller->fd)))
        return privileges_of_loopback(policy, caller, err);
    return fail(err, ERR_FORBIDDEN,
                "without a token, only the user who started this rollcall is served: set --token, "
                "or --trust-loopback");
}
