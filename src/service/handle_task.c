/* /v1/task, /v1/env and /v1/addresses. */
#include "base/json_out.h"
#include "internal.h"
#include "task/environment.h"

uint64_t identity_version(struct http_request *request)
{
    return service_of(request)->identity.version;
}

bool get_task(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_task(&service_of(request)->identity, &request->target, &out, err);
    return type && http_reply(request, 200, type, &out);
}

bool post_task(struct http_request *request, struct error *err)
{
    struct service *service = service_of(request);
    json_auto_t *env = environment_parse(buf_text(&request->body), request->body.size, err);
    struct task *task = env ? identity_try(&service->identity, env, err) : NULL;
    if (!task)
        return false;
    AUTO_BUF struct buf note = {0};
    json_out_value(&note, env);
    store_note(&service->store, POSTED_ENV_NOTE, buf_text(&note));
    if (!store_finish(&service->store, true, ROOM_ORDINARY, err)) {
        task_free(task);
        return false;
    }
    identity_adopt(&service->identity, env, task);
    http_server_review_polls(service->server);
    hold_queue_review(&service->waits);
    return get_task(request, err);
}

bool get_env(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_env(&service_of(request)->identity, request->target.segments[2],
                            http_query(request, "format"), &out, err);
    return type && http_reply(request, 200, type, &out);
}

bool get_addresses(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    const char *type =
        identity_answer_addresses(&service_of(request)->identity, &request->target, &out, err);
    return type && http_reply(request, 200, type, &out);
}
