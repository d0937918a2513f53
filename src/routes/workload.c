/* The routes under /v1/task by which the workload says that it has begun or ended. */
#include "base/json_in.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/text.h"
#include "durable.h"
#include "evidence/secrets.h"
#include "roster/membership/membership.h"
#include "roster/membership/wire.h"

static bool read_exit(json_t *body, struct exit_status *exit_status, const char **detail,
                      struct error *err)
{
    static const char *const keys[] = {"code", "signal", "detail", NULL};
    const json_t *code = json_in_get(body, "code"), *signal = json_in_get(body, "signal");
    const json_t *text = json_in_get(body, "detail");
    int64_t number, signal_number = 0;
    if (!json_in_known_keys(body, keys, err))
        return false;
    if (!json_in_int(code, -INT8_MAX, INT32_MAX, &number))
        return json_in_mismatch("code", "an exit code", code, err);
    if (signal && !json_in_int(signal, 1, INT8_MAX, &signal_number))
        return json_in_mismatch("signal", "a signal's number", signal, err);
    *detail = json_in_text(text);
    /* Python gives the return code -N for a process that signal N killed. */
    *exit_status = number < 0 ? (struct exit_status){EXIT_BY_SIGNAL - (int)number, (int)-number}
                              : (struct exit_status){(int)number, (int)signal_number};
    return !text || *detail || json_in_mismatch("detail", "a string", text, err);
}

static bool is_settled(struct http_request *request)
{
    return membership_is_settled(context_of(request)->membership);
}

static bool reply_to_exit(struct http_request *request)
{
    struct membership *membership = context_of(request)->membership;
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    AUTO_BUF struct buf explanation = {0};
    membership_describe_failure(membership, &explanation);
    const char *chief_error = membership_view(membership).chief_error;
    if (!chief_error && membership_placement(membership)->rank && !is_settled(request))
        chief_error = CHIEF_HAS_NOT_ANSWERED;

    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "state", member_state_names[membership_state(membership)]);
    json_put_text(&out, "chief_error", chief_error);
    json_out_key(&out, "first_failure");
    failure_to_json(&out, roster ? &roster->first_failure : &(struct failure){.rank = NO_RANK},
                    true);
    json_put_text(&out, "explanation", explanation.size ? buf_text(&explanation) : NULL);
    buf_putc(&out, '}');
    return http_reply(request, 200, TYPE_JSON, &out);
}

/* The pod may end as soon as this is answered, so the answer waits for the chief to hear. */
static bool post_exit(struct http_request *request, struct error *err)
{
    struct membership *membership = context_of(request)->membership;
    if (request->was_held)
        return reply_to_exit(request);
    json_auto_t *body = http_json_body(request, err);
    struct exit_status status = {0};
    const char *detail = NULL;
    if (!body || !read_exit(body, &status, &detail, err))
        return false;
    detail = secrets_mask(&(struct secrets){0},
                          detail ? utf8_tail(detail, 2 * MAX_DETAIL_BYTES) : NULL, &request->arena);
    if (!membership_end_work(membership, status, detail, err))
        return false;
    return (!is_settled(request) &&
            membership_hold_for_chief(membership, request, is_settled, err)) ||
           reply_to_exit(request);
}

static bool post_report(struct http_request *request, struct error *err)
{
    Report *report = protocol_read_body(OUR_TYPE(report), request, &request->arena, err);
    return report && membership_take_report(context_of(request)->membership, report, err) &&
           http_reply(request, 204, NULL, &(struct buf){0});
}

static bool post_attach(struct http_request *request, struct error *err)
{
    return membership_serve_attach(context_of(request)->membership, request, err);
}

static const struct route routes[] = {
    GUARDED(stored_if_possible, "POST", "/v1/task/exit", "", post_exit),
    GUARDED(stored_if_possible, "POST", "/v1/task/report", "", post_report),
    WRITE("POST", "/v1/task/attach", "", post_attach),
};

const struct route_table workload_routes = {routes, COUNT_OF(routes)};
