/* /v1/task and /v1/env. */
#include "durable.h"
#include "roster/membership/membership.h"
#include "task/identity/answers.h"

static bool get_task(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_task(context_of(request)->identity, &request->target, &out, err);
    return type && http_reply(request, 200, type, &out);
}

static bool post_task(struct http_request *request, struct error *err)
{
    return membership_take_environment(context_of(request)->membership, buf_text(&request->body),
                                       request->body.size, err) &&
           get_task(request, err);
}

static bool get_env(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_env(context_of(request)->identity, request->target.segments[2],
                            http_query(request, "format"), &out, err);
    return type && http_reply(request, 200, type, &out);
}

static const struct route routes[] = {
    READ("/v1/task", PUBLIC, "wait", get_task, task_version),
    GUARDED(stored_if_possible, "POST", "/v1/task", "", post_task),
    READ("/v1/task/{field...}", PUBLIC, "wait", get_task, task_version),
    READ("/v1/env/{target}", PRIVATE, "format", get_env, task_version),
};

const struct route_table task_routes = {routes, COUNT_OF(routes)};
