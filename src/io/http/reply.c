#include <stdlib.h>

#include "base/json_out.h"
#include "internal.h"
#include "io/http/cors.h"

struct shared_body {
    struct http_server *server;
    struct buf bytes;
    size_t users;
};

struct shared_body *shared_body_new(struct http_server *server, struct buf *bytes)
{
    struct shared_body *body = xmalloc(sizeof *body);
    *body = (struct shared_body){server, *bytes, 1};
    *bytes = (struct buf){0};
    server->answer_bytes += body->bytes.size;
    server_note_churn(server, body->bytes.size);
    return body;
}

struct shared_body *shared_body_retain(struct shared_body *body)
{
    body->users++;
    return body;
}

void shared_body_release(struct shared_body *body)
{
    if (!body || --body->users)
        return;
    body->server->answer_bytes -= body->bytes.size;
    buf_free(&body->bytes);
    free(body);
}

static void on_sent(void *body)
{
    shared_body_release(body);
}

static bool set_response(struct http_request *request, unsigned status, const char *type,
                         struct MHD_Response *response, size_t size)
{
    struct exchange *exchange = &request->connection->exchange;
    reply_discard(exchange);
    exchange->response = must(response);
    exchange->status = status;
    exchange->response_size = size;
    if (type)
        http_add_header(request, "Content-Type", type);
    if (type && strcmp(type, TYPE_JSON) != 0)
        http_add_header(request, "X-Content-Type-Options", "nosniff");
    cors_add_headers(request);
    return true;
}

static bool reply_with_body(struct http_request *request, unsigned status, const char *type,
                            struct shared_body *body)
{
    size_t size = body->bytes.size;
    return set_response(request, status, type,
                        MHD_create_response_from_buffer_with_free_callback_cls(
                            size, buf_text(&body->bytes), on_sent, body),
                        size);
}

bool http_reply(struct http_request *request, unsigned status, const char *type, struct buf *body)
{
    return reply_with_body(request, status, type,
                           shared_body_new(request->connection->server, body));
}

bool http_reply_shared(struct http_request *request, unsigned status, const char *type,
                       struct shared_body *body)
{
    return reply_with_body(request, status, type, shared_body_retain(body));
}

bool http_reply_static(struct http_request *request, const char *type, const void *bytes,
                       size_t size)
{
    return set_response(
        request, MHD_HTTP_OK, type,
        MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT), 0);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->connection->exchange.response, name, value);
}

void reply_with_problem(struct exchange *exchange, const struct error *err)
{
    struct http_request *request = &exchange->request;
    struct buf body = {0};
    json_out_open(&body, '{');
    json_put_text(&body, "type", "about:blank");
    json_put_text(&body, "title", MHD_get_reason_phrase_for(err->kind));
    json_put_uint(&body, "status", err->kind);
    json_put_text(&body, "detail", err->detail);
    if (err->code)
        json_put_text(&body, "code", err->code);
    buf_puts(&body, "}\n");
    http_reply(request, err->kind, "application/problem+json", &body);
    if (err->kind == ERR_METHOD)
        http_add_header(request, "Allow", exchange->allow);
    else if (err->kind == ERR_UNAUTHORIZED)
        http_add_header(request, "WWW-Authenticate", "Bearer realm=\"rollcall\"");
    else if (err->kind == ERR_UNAVAILABLE || err->kind == ERR_TOO_FAST)
        http_add_header(request, "Retry-After", "1");
}

void reply_discard(struct exchange *exchange)
{
    if (exchange->response && !exchange->response_is_cached)
        MHD_destroy_response(exchange->response);
    exchange->response = NULL;
    exchange->response_is_cached = false;
}
