#include "attachment.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/json_out.h"
#include "task/environment.h"

#define PATH "/v1/task/attach"
#define RETRY_PAUSE (200 * MILLISECOND)
#define ANSWER_TIME (5 * SECOND)

static void try_again(void *context, UNUSED const struct client_answer *answer)
{
    struct attachment *attachment = context;
    attachment->is_attached = false;
    client_disconnect(attachment->client);
    if (!attachment->is_settled)
        timer_start(&attachment->retry, RETRY_PAUSE);
}

static void on_answer(void *context, const struct client_answer *answer)
{
    struct attachment *attachment = context;
    attachment->is_attaching = false;
    if (!answer->reason) {
        attachment->is_attached = true;
        struct error ignored;
        if (!attachment->reply)
            attachment->reply = json_in_parse(answer->body, answer->size, &ignored);
        remote_send(attachment->remote, attachment->client,
                    (struct client_request){.path = PATH, .body = "{}"}, try_again, attachment);
        return;
    }
    free(attachment->problem);
    attachment->problem =
        xasprintf("%s the sidecar at %s: %s", answer->status ? "refused by" : "cannot reach",
                  attachment->remote->url, answer->reason);
    attachment->was_refused = !attachment->reply && answer->status && answer->status < 500;
    if (!attachment->was_refused)
        try_again(attachment, answer);
}

static void attach(void *context)
{
    struct attachment *attachment = context;
    attachment->is_attaching = true;
    struct client_request request = {
        .path = PATH, .body = attachment->body, .timeout = ANSWER_TIME};
    remote_send(attachment->remote, attachment->client, request, on_answer, attachment);
}

void attachment_start(struct attachment *attachment, struct remote *remote)
{
    json_auto_t *env = environment_from_process(environ);
    struct buf body = {0};
    json_out_open(&body, '{');
    json_put_int(&body, "pid", getpid());
    json_out_key(&body, "env");
    json_out_value(&body, env);
    buf_putc(&body, '}');

    *attachment = (struct attachment){
        .remote = remote,
        .client = client_new(remote->resolver, remote->at.host, remote->at.port),
        .body = buf_take(&body)};
    timer_init(&attachment->retry, remote->loop, attach, attachment);
    attach(attachment);
}

void attachment_settle(struct attachment *attachment, uint64_t deadline)
{
    attachment->is_settled = true;
    timer_stop(&attachment->retry);
    while (attachment->is_attaching && clock_steady() < deadline &&
           !attachment->remote->is_interrupted)
        remote_pause(attachment->remote, MILLISECOND);
}

bool attachment_renew(struct attachment *attachment, uint64_t deadline)
{
    if (!attachment->is_attached && !attachment->is_attaching)
        attach(attachment);
    attachment_settle(attachment, deadline);
    return attachment->is_attached;
}

void attachment_free(struct attachment *attachment)
{
    client_free(attachment->client);
    timer_free(&attachment->retry);
    json_decref(attachment->reply);
    free(attachment->body);
    free(attachment->problem);
}
