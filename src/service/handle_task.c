/* /v1/task, /v1/env and /v1/addresses. */
#include "base/json_out.h"
#include "membership.h"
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

bool service_take_env(struct service *service, const char *text, size_t size, bool must_be_stored,
                      struct error *err)
{
    json_auto_t *env = environment_parse(text, size, err);
    struct task *task = env ? identity_try(&service->identity, env, err) : NULL;
    if (!task)
        return false;
    AUTO_BUF struct buf metadata = {0};
    json_out_value(&metadata, env);
    store_set_metadata(&service->store, POSTED_ENV_KEY, buf_text(&metadata));
    work_note_beginning(service);
    if (!store_commit(&service->store, QUOTA_ORDINARY, err) && must_be_stored) {
        task_free(task);
        return false;
    }
    identity_adopt(&service->identity, env, task);
    work_begin(service->membership);
    membership_refresh(service->membership);
    return true;
}

bool post_task(struct http_request *request, struct error *err)
{
    return service_take_env(service_of(request), buf_text(&request->body), request->body.size, true,
                            err) &&
           get_task(request, err);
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
