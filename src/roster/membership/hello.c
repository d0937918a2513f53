/* The chief's answer to a caller that wants to know, before it says more, who is here. */
#include "base/text.h"
#include "chief_server.h"
#include "internal.h"
#include "io/net/proof.h"

static const char *parameter(const struct http_request *request, const char *name)
{
    const char *text = http_query(request, name);
    return text ? text : "";
}

/* A sidecar may learn its job's uid only when its command comes. */
static bool is_for_us(const struct placement *own, struct greeting greeting)
{
    return text_equal(greeting.job, own->job ? own->job : "") &&
           (!own->job_uid || !*greeting.job_uid || text_equal(greeting.job_uid, own->job_uid));
}

static bool refuse_stranger(struct membership *membership, struct greeting greeting,
                            struct error *err)
{
    const struct token *token = membership->parts.token;
    if (!membership->server || !is_for_us(&membership->placement, greeting))
        return fail(err, ERR_CONFLICT, "this is not the chief of that job");
    bool is_given = token->value && !token->is_derived;
    if (!is_given && membership->parts.config->is_embedded)
        chief_server_note_stranger(membership->server, greeting.rank);
    if (is_given)
        error_set(err, ERR_UNAUTHORIZED, "the token is wrong or missing: pass the chief's --token");
    else if (token->value)
        error_set(err, ERR_UNAUTHORIZED, "%s", HOMES_NOT_SHARED);
    err->code = CODE_NO_PROOF;
    return false;
}

bool membership_serve_hello(struct membership *membership, struct http_request *request,
                            struct error *err)
{
    if (membership->parts.token->is_pending)
        return fail(err, ERR_UNAVAILABLE, "the chief has yet to read its user's secret");
    uint64_t rank = 0;
    text_to_uint(parameter(request, "rank"), INT32_MAX, &rank);
    struct greeting greeting = {parameter(request, "job"), parameter(request, "job_uid"),
                                (unsigned)rank};
    const char *token = token_current(membership->parts.token),
               *nonce = parameter(request, "nonce");
    bool has_proved = token && token_matches(proof_of_hello(token, nonce, greeting).hex,
                                             parameter(request, "proof"));
    if (!has_proved && !http_would_trust(request, err))
        return refuse_stranger(membership, greeting, err);
    if (!membership_check_is_chief(membership, err))
        return false;
    const struct placement *own = &membership->placement;
    if (!is_for_us(own, greeting) && !text_equal(greeting.job, own->job ? own->job : ""))
        return fail(err, ERR_CONFLICT, "job: this is the chief of \"%.100s\", not of \"%.100s\"",
                    own->job ? own->job : "", greeting.job);
    if (!is_for_us(own, greeting))
        return fail(
            err, ERR_CONFLICT,
            "job_uid: this is the chief of the execution \"%s\", not of \"%.200s\" (--job-uid)",
            own->job_uid, greeting.job_uid);
    struct buf out = {0};
    if (has_proved)
        buf_printf(&out, "%s %s\n", http_challenge(request),
                   proof_of_welcome(token, nonce, http_challenge(request)).hex);
    else
        buf_puts(&out, WELCOME_OF_NEIGHBOUR);
    return http_reply(request, 200, TYPE_TEXT, &out);
}
