/*
 * One request's way through libmicrohttpd's calls: the request line, then the headers (when access,
 * route and size are settled), then the body in pieces, then the handler, again after each hold.
 */
#include <strings.h>

#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "internal.h"
#include "io/http/cors.h"

static void drop_body(struct http_connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    if (exchange->reserved_bytes)
        http_unreserve(connection->server, exchange->reserved_bytes);
    exchange->reserved_bytes = 0;
    buf_free(&exchange->request.body);
}

/* Reserving a body's whole length at once keeps several from each failing half-way. */
static bool reserve_body(struct http_connection *connection, size_t total, struct error *err)
{
    struct exchange *exchange = &connection->exchange;
    if (total <= SMALL_TRANSFER_BYTES || total <= exchange->reserved_bytes)
        return true;
    if (!http_reserve(connection->server, total - exchange->reserved_bytes, err))
        return false;
    exchange->reserved_bytes = total;
    return true;
}

void exchange_reset(struct http_connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    if (!exchange->uri)
        return;
    if (exchange->request.free_state)
        exchange->request.free_state(exchange->request.state);
    drop_body(connection);
    reply_discard(exchange);
    arena_free(&exchange->request.arena);
    connection->server->request_count--;
    *exchange = (struct exchange){0};
}

void *exchange_begin(UNUSED void *server, const char *uri, struct MHD_Connection *mhd)
{
    struct http_connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange_reset(connection);
    struct exchange *exchange = &connection->exchange;
    exchange->request.context = connection->server->config.context;
    exchange->request.connection = connection;
    exchange->uri = arena_strdup(&exchange->request.arena, uri ? uri : "");
    connection->server->request_count++;
    return connection;
}

void exchange_on_completed(UNUSED void *server, UNUSED struct MHD_Connection *mhd, void **context,
                           UNUSED enum MHD_RequestTerminationCode how)
{
    if (!*context)
        return;
    exchange_reset(*context);
    connection_made_progress(*context, 0);
}

/* A job whose --collector has a wrong path is told of the path, and not of its token. */
static unsigned privileges_for(const struct route *route, const char *method)
{
    if (!route)
        return strcmp(method, "POST") == 0 ? MAY_READ | MAY_PUSH : MAY_READ;
    if (route->level == ACCESS_PUSH)
        return MAY_PUSH;
    return strcmp(route->method, "GET") == 0 ? MAY_READ : MAY_WRITE;
}

static size_t max_body_of(const struct http_request *request)
{
    if (request->route->level == ACCESS_PUSH)
        return MAX_PUSH_BYTES;
    /* Those who may only read get no memory of ours for a body. */
    if (!request->may_write)
        return 0;
    return request->route->takes_import ? request->connection->server->config.max_import_bytes
                                        : MAX_BODY_BYTES;
}

static unsigned privileges_of(struct http_connection *connection, unsigned needed,
                              struct error *err)
{
    struct http_request *request = &connection->exchange.request;
    const char *proof = http_header(request, PROOF_HEADER);
    if (request->route && request->route == connection->owned_route)
        return MAY_DO_ALL;
    if (proof)
        return proofs_accept(connection->server, proof, err) ? MAY_DO_ALL : 0;
    struct caller caller = {
        .address = connection->address,
        .fd = connection->fd,
        .is_neighbours = &connection->is_neighbours,
        .authorization = http_header(request, "Authorization"),
        .token = http_header(request, "X-Rollcall-Token"),
        .host = http_header(request, "Host"),
        .origin = http_header(request, "Origin"),
    };
    const struct access_policy *policy = &connection->server->config.access;
    const char *team = access_team(policy, &caller, &request->arena);
    if (!team)
        return access_privileges(policy, &caller, needed, err);
    if (!request->route || !request->route->serves_teams)
        return fail(err, ERR_FORBIDDEN,
                    "this is the token of the namespace %s, which can only push and read its runs",
                    team);
    request->team = team;
    return MAY_READ | MAY_PUSH;
}

bool http_would_trust(struct http_request *request, struct error *err)
{
    return privileges_of(request->connection, MAY_WRITE, err) & MAY_WRITE;
}

static bool admit(struct http_connection *connection, const char *method, struct error *err)
{
    struct http_request *request = &connection->exchange.request;
    const struct access_policy *policy = &connection->server->config.access;
    enum access_level level = request->route ? request->route->level : ACCESS_PRIVATE;
    if (level == ACCESS_OPEN)
        return true;
    unsigned needed = privileges_for(request->route, method);
    unsigned privileges = privileges_of(connection, needed, err);
    request->is_trusted = privileges & needed;
    request->may_write = privileges & MAY_WRITE;
    /* Every job has the push token, so its connections are the first to be closed for room. */
    connection->was_trusted |= privileges & MAY_READ && !request->team;
    return request->is_trusted || (level == ACCESS_PUBLIC && policy->allows_public_read);
}

static bool fail_as_too_large(const struct exchange *exchange, struct error *err)
{
    if (!exchange->max_body)
        return fail(err, ERR_TOO_LARGE, "body: a %s takes none", exchange->request.route->method);
    if (exchange->request.route->takes_import)
        return fail(err, ERR_TOO_LARGE, "body: an import may be %zu bytes, as --max-state allows",
                    exchange->max_body);
    return fail(err, ERR_TOO_LARGE, "body: expected %zu MiB at most", exchange->max_body / MIB);
}

static bool check_headers(struct http_connection *connection, const char *method, struct error *err)
{
    struct exchange *exchange = &connection->exchange;
    struct http_request *request = &exchange->request;
    const struct http_config *config = &connection->server->config;
    exchange->is_preflight = cors_begin(request, method);
    if (exchange->is_preflight)
        return true;
    struct error routing;
    bool is_routed = target_parse(exchange->uri, &request->arena, &request->target, &routing) &&
                     router_resolve(exchange, config, method, &routing);
    if (!admit(connection, method, err))
        return false;
    if (!is_routed) {
        *err = routing;
        return false;
    }

    exchange->max_body = max_body_of(request);
    const char *length = http_header(request, "Content-Length");
    uint64_t size = 0;
    if (length && text_to_uint(length, UINT64_MAX, &size) && size > exchange->max_body)
        return fail_as_too_large(exchange, err);
    return target_check_query(&request->target, request->route->query, err) &&
           reserve_body(connection, size, err);
}

static void refuse(struct http_connection *connection, const struct error *err)
{
    struct exchange *exchange = &connection->exchange;
    exchange->refusal = arena_alloc(&exchange->request.arena, sizeof *err);
    *exchange->refusal = *err;
    drop_body(connection);
}

static bool take_upload(struct http_connection *connection, const char *bytes, size_t size,
                        struct error *err)
{
    struct exchange *exchange = &connection->exchange;
    size_t total = exchange->request.body.size + size;
    if (total > exchange->max_body)
        return fail_as_too_large(exchange, err);
    if (!reserve_body(connection, total, err))
        return false;
    buf_add(&exchange->request.body, bytes, size);
    connection_allow_for(connection, size);
    return true;
}

/* Slow readers could each pin a different large answer. */
static bool check_answer_budget(struct http_connection *connection, struct error *err)
{
    struct http_server *server = connection->server;
    const struct exchange *exchange = &connection->exchange;
    if (exchange->response_size <= SMALL_TRANSFER_BYTES || exchange->queue ||
        strcmp(exchange->request.route->method, "GET") != 0 || budget_has_room(server, 0, err))
        return true;
    cache_sweep(server, true);
    return false;
}

static http_handler *handler_of(const struct route *route)
{
    return route->guard ? route->guard : route->version ? cache_answer : route->handle;
}

static enum MHD_Result answer(struct http_connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct http_request *request = &exchange->request;
    struct http_server *server = connection->server;
    struct error err;
    if (exchange->is_preflight)
        cors_answer_preflight(request);
    else if (exchange->refusal)
        reply_with_problem(exchange, exchange->refusal);
    else if (!handler_of(request->route)(request, &err) || !check_answer_budget(connection, &err))
        reply_with_problem(exchange, &err);
    if (exchange->queue || exchange->is_deferred)
        return MHD_YES;
    if (connection->hung_up)
        return MHD_NO;

    size_t row = request->route ? (size_t)(request->route - server->config.routes)
                                : server->config.route_count;
    server->stats.answers[row][exchange->status / 100]++;
    drop_body(connection);
    if (exchange->response_size > SMALL_TRANSFER_BYTES || request->was_held)
        connection_made_progress(connection, exchange->response_size);
    enum MHD_Result queued =
        MHD_queue_response(connection->mhd, exchange->status, exchange->response);
    reply_discard(exchange);
    return queued;
}

enum MHD_Result exchange_step(UNUSED void *server, UNUSED struct MHD_Connection *mhd,
                              UNUSED const char *url, const char *method,
                              UNUSED const char *version, const char *upload, size_t *upload_size,
                              void **context)
{
    struct http_connection *connection = *context;
    struct exchange *exchange = &connection->exchange;
    struct error err;
    if (connection->hung_up || connection->is_closing)
        return MHD_NO;

    if (!exchange->has_headers) {
        exchange->has_headers = true;
        if (!check_headers(connection, method, &err))
            refuse(connection, &err);
        connection_made_progress(connection, 0);
        /* A client that is already uploading would see a broken pipe, so its body is drained. */
        const char *expect = exchange->refusal ? http_header(&exchange->request, "Expect") : NULL;
        return expect && strcasecmp(expect, "100-continue") == 0 ? answer(connection) : MHD_YES;
    }
    if (!*upload_size)
        return answer(connection);
    if (!exchange->refusal && !exchange->is_preflight &&
        !take_upload(connection, upload, *upload_size, &err))
        refuse(connection, &err);
    *upload_size = 0;
    return MHD_YES;
}

bool http_hang_up(struct http_request *request)
{
    return request->connection->hung_up = true;
}

const char *http_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection->mhd, MHD_HEADER_KIND, name);
}

const char *http_query(const struct http_request *request, const char *name)
{
    return target_query(&request->target, name);
}

const char *http_peer_address(const struct http_request *request)
{
    return request->connection->address;
}

void http_local_address(const struct http_request *request, char address[INET6_ADDRSTRLEN])
{
    union socket_address local = {0};
    if (getsockname(request->connection->fd, &local.any, &(socklen_t){sizeof local}) == 0)
        socket_address_text(&local, address);
}

bool http_accepts_protobuf(const struct http_request *request)
{
    const char *accept = http_header(request, "Accept");
    return accept && strcasestr(accept, TYPE_PROTOBUF);
}

bool http_query_duration(const struct http_request *request, const char *name, uint64_t *duration,
                         struct error *err)
{
    const char *text = http_query(request, name);
    return !text || duration_parse(text, duration, err) || fail_within(err, "%s: ", name);
}

json_t *http_json_body(const struct http_request *request, struct error *err)
{
    if (!request->body.size)
        return must(json_object());
    json_t *body = json_in_parse(request->body.data, request->body.size, err);
    if (!body)
        error_prefix(err, "body: ");
    if (!body || json_is_object(body))
        return body;
    json_in_mismatch("body", "a JSON object", body, err);
    json_decref(body);
    return NULL;
}
