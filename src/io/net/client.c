/*
 * A request waits for the name, is sent, and ends in an answer, a failure or a timeout. Each way
 * leads to finish(), and the caller hears of it from a timer, outside evhttp's own callbacks.
 */
#include "io/net/client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <inttypes.h>
#include <stdlib.h>

#include "answer.h"
#include "base/encoding.h"
#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "io/net/peer.h"
#include "io/net/token.h"
#include "tls.h"

struct client {
    struct lookup lookup;
    int port;
    size_t address_index;
    struct evhttp_connection *connection;
    struct tls_trust *trust; /* NULL for plain HTTP */
    struct tls_call *call;
    char *failure;
    struct timer timer; /* the time limit, then the delivery */
    enum { IDLE, RESOLVING, SENT, FINISHED } stage;

    char *hello_path;    /* NULL unless the request is to be proved */
    bool has_sent_hello; /* and not yet the request */
    bool is_welcome;     /* the other end of this connection has answered our hello */
    char nonce[NONCE_SIZE], challenge[NONCE_SIZE];
    uint64_t session, count;

    char *path, *token, *etag;
    struct buf body;
    bool is_post, is_protobuf;
    size_t largest_answer;
    client_callback *callback;
    void *context;

    struct client_answer answer;
    struct buf answer_body;
    char *answer_etag;
};

static void finish(struct client *client, struct client_answer answer)
{
    client->answer = answer;
    client->stage = FINISHED;
    timer_start(&client->timer, 0);
}

static void transmit(struct client *client);

static int descriptor_of(const struct client *client)
{
    return bufferevent_getfd(evhttp_connection_get_bufferevent(client->connection));
}

static const char *address_of(const struct client *client)
{
    return client->lookup.addresses[client->address_index % client->lookup.count];
}

static bool take_welcome(struct client *client)
{
    char *proof = buf_text(&client->answer_body);
    *client->challenge = '\0';
    if (text_equal(proof, WELCOME_OF_NEIGHBOUR))
        return host_is_loopback(address_of(client)) &&
               peer_is_trusted_neighbour(descriptor_of(client));
    const char *challenge = strsep(&proof, " ");
    if (!client->token || !proof || strlen(challenge) != NONCE_SIZE - 1)
        return false;
    memcpy(client->challenge, challenge, NONCE_SIZE);
    return token_matches(proof_of_welcome(client->token, client->nonce, challenge).hex,
                         text_trim(proof));
}

static void on_hello_answered(struct client *client, int status)
{
    client->is_welcome = status == HTTP_OK && take_welcome(client);
    if (status / 100 != 2) {
        finish(client, (struct client_answer){.status = status, .is_to_hello = true});
        return;
    }
    client->answer_body.size = 0;
    if (client->is_welcome)
        transmit(client);
    else
        finish(client, (struct client_answer){.status = ERR_FORBIDDEN,
                                              .is_to_hello = true,
                                              .reason = "it cannot prove that it has the token"});
}

static void on_close(UNUSED struct evhttp_connection *connection, void *client)
{
    ((struct client *)client)->is_welcome = false;
}

static void add_credentials(struct client *client, struct evkeyvalq *headers)
{
    if (client->token && !client->hello_path)
        evhttp_add_header(headers, "X-Rollcall-Token", client->token);
    if (!client->token || !client->hello_path || !*client->challenge)
        return;
    AUTO_FREE char *serial = xasprintf("%" PRIu64 ".%" PRIu64, client->session, ++client->count);
    AUTO_FREE char *header =
        xasprintf("%s %s", serial, proof_of_request(client->token, client->challenge, serial).hex);
    evhttp_add_header(headers, PROOF_HEADER, header);
}

static const char *content_type(const struct client *client)
{
    return client->is_protobuf ? "application/x-protobuf" : "application/json";
}

static void add_content(struct client *client, struct evhttp_request *request)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    add_credentials(client, headers);
    if (client->etag)
        evhttp_add_header(headers, "If-None-Match", client->etag);
    if (client->is_post)
        evhttp_add_header(headers, "Content-Type", content_type(client));
    evbuffer_add(evhttp_request_get_output_buffer(request), buf_text(&client->body),
                 client->body.size);
}

static void on_response(struct evhttp_request *response, void *context)
{
    struct client *client = context;
    int status = response ? evhttp_request_get_response_code(response) : 0;
    if (!status) {
        finish(client, (struct client_answer){
                           .reason = response ? "connection refused, or no route"
                                              : "the connection closed without an answer",
                           .was_dropped = !response});
        return;
    }
    struct evbuffer *body = evhttp_request_get_input_buffer(response);
    size_t size = evbuffer_get_length(body);
    evbuffer_remove(body, buf_extend(&client->answer_body, size), size);
    replace_text(&client->answer_etag,
                 evhttp_find_header(evhttp_request_get_input_headers(response), "ETag"));
    if (client->has_sent_hello)
        on_hello_answered(client, status);
    else
        finish(client, (struct client_answer){.status = status});
}

static void transmit(struct client *client)
{
    const char *address = address_of(client);
    if (!client->connection) {
        client->connection = must(evhttp_connection_base_new(
            resolver_loop(client->lookup.resolver), NULL, address, (uint16_t)client->port));
        /* Our own timer is the time limit. */
        evhttp_connection_set_timeout(client->connection, INT32_MAX);
        evhttp_connection_set_closecb(client->connection, on_close, client);
    }
    struct evhttp_request *request = must(evhttp_request_new(on_response, client));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    /* A caller that is let in for being on loopback must say so in Host. */
    AUTO_BUF struct buf host = {0};
    buf_add_endpoint(&host, host_is_loopback(address) ? address : client->lookup.host,
                     client->port);
    evhttp_add_header(headers, "Host", buf_text(&host));
    bool is_hello = client->has_sent_hello = client->hello_path && !client->is_welcome;
    if (!is_hello)
        add_content(client, request);
    ev_ssize_t limit = is_hello                 ? 16 * KIB
                       : client->largest_answer ? (ev_ssize_t)client->largest_answer
                                                : -1;
    evhttp_connection_set_max_headers_size(client->connection, limit);
    evhttp_connection_set_max_body_size(client->connection, limit);

    client->stage = SENT;
    if (evhttp_make_request(client->connection, request,
                            client->is_post && !is_hello ? EVHTTP_REQ_POST : EVHTTP_REQ_GET,
                            is_hello ? client->hello_path : client->path))
        finish(client, (struct client_answer){.reason = "cannot open a connection"});
    /* evhttp leaves its socket open across exec, where a child would keep our connection alive. */
    int fd = descriptor_of(client);
    if (fd >= 0)
        evutil_make_socket_closeonexec(fd);
}

static bool has_whole_answer(void *context, const struct buf *bytes)
{
    const struct client *client = context;
    struct parsed_answer answer = answer_parse(bytes->data, bytes->size);
    buf_free(&answer.body);
    buf_free(&answer.etag);
    return answer.is_whole || (client->largest_answer && bytes->size > client->largest_answer);
}

static void on_tls_end(void *context, struct buf *bytes, const char *failure)
{
    struct client *client = context;
    struct parsed_answer answer = answer_parse(bytes->data, bytes->size);
    bool is_whole = answer.status && (answer.is_whole || (!answer.is_framed && !failure));
    replace_text(&client->failure, failure ? failure : "the connection closed without an answer");
    replace_text(&client->answer_etag, answer.etag.data ? buf_text(&answer.etag) : NULL);
    buf_free(&answer.etag);
    buf_free(&client->answer_body);
    client->answer_body = answer.body;
    tls_call_free(client->call);
    client->call = NULL;
    finish(client, is_whole ? (struct client_answer){.status = answer.status}
                            : (struct client_answer){.reason = client->failure});
}

static void transmit_over_tls(struct client *client)
{
    AUTO_BUF struct buf bytes = {0};
    buf_printf(&bytes, "%s %s HTTP/1.1\r\nHost: ", client->is_post ? "POST" : "GET", client->path);
    buf_add_endpoint(&bytes, client->lookup.host, client->port);
    bytes.size -= client->port == 443 ? strlen(":443") : 0;
    buf_puts(&bytes, "\r\nConnection: close\r\nUser-Agent: rollcall\r\n");
    if (client->token)
        buf_printf(&bytes, "X-Rollcall-Token: %s\r\n", client->token);
    if (client->etag)
        buf_printf(&bytes, "If-None-Match: %s\r\n", client->etag);
    if (client->is_post)
        buf_printf(&bytes, "Content-Type: %s\r\nContent-Length: %zu\r\n", content_type(client),
                   client->body.size);
    buf_puts(&bytes, "\r\n");
    buf_add(&bytes, client->body.data, client->body.size);
    client->stage = SENT;
    client->call =
        tls_call_new(resolver_loop(client->lookup.resolver), client->trust,
                     &(struct tls_request){client->lookup.host, address_of(client), client->port,
                                           &bytes, has_whole_answer, on_tls_end, client});
}

static void proceed_if_resolved(void *context)
{
    struct client *client = context;
    const struct lookup *lookup = &client->lookup;
    if (client->stage != RESOLVING)
        return;
    if (lookup->count && client->trust)
        transmit_over_tls(client);
    else if (lookup->count)
        transmit(client);
    else if (!lookup->query)
        finish(client, (struct client_answer){.reason = lookup->failure,
                                              .has_no_record = lookup->has_no_record});
}

static void on_timer(void *context)
{
    struct client *client = context;
    struct client_answer answer = client->answer;
    if (client->stage != FINISHED)
        answer = (struct client_answer){.reason = client->stage == SENT ? "no answer"
                                                                        : "no answer from DNS"};
    client->stage = IDLE;
    if (!answer.status) {
        client_disconnect(client);
        client->address_index += !answer.was_dropped;
    }

    /* The callback may free the client, so what it reads is moved out first. */
    answer.size = client->answer_body.size;
    AUTO_FREE char *body = buf_take(&client->answer_body);
    AUTO_FREE char *etag = client->answer_etag;
    client->answer_etag = NULL;
    answer.body = body;
    answer.etag = etag;
    struct error ignored;
    bool has_failed = answer.status >= 300 && answer.status != HTTP_NOTMODIFIED;
    json_auto_t *problem = has_failed ? json_in_parse(body, answer.size, &ignored) : NULL;
    AUTO_FREE char *status = has_failed ? xasprintf("HTTP status %d", answer.status) : NULL;
    const char *detail = json_in_text(json_object_get(problem, "detail"));
    if (has_failed && !answer.reason)
        answer.reason = detail ? detail : status;
    answer.code = json_in_text(json_object_get(problem, "code"));
    /* Behind a proxy, a chief can restart while our connection lasts. */
    if (text_equal(answer.code, CODE_STALE_PROOF)) {
        client->is_welcome = false;
        answer.status = ERR_UNAVAILABLE;
    }
    client->callback(client->context, &answer);
}

struct client *client_new(struct resolver *resolver, const char *host, int port)
{
    struct client *client = xcalloc(1, sizeof *client);
    client->port = port;
    client->session = random_number();
    lookup_init(&client->lookup, resolver, host, proceed_if_resolved, client);
    timer_init(&client->timer, resolver_loop(resolver), on_timer, client);
    return client;
}

struct client *client_new_for(struct resolver *resolver, const struct url *url, const char *ca_file)
{
    struct client *client = client_new(resolver, url->at.host, url->at.port);
    client->trust = url->is_https ? tls_trust_new(ca_file) : NULL;
    return client;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    client_disconnect(client);
    lookup_free(&client->lookup);
    timer_free(&client->timer);
    tls_trust_free(client->trust);
    free(client->failure);
    free(client->path);
    free(client->hello_path);
    buf_free(&client->body);
    free(client->token);
    free(client->etag);
    free(client->answer_etag);
    free(client);
}

static void prepare_hello(struct client *client, const struct client_request *request)
{
    struct greeting greeting = request->greeting;
    replace_text(&client->hello_path, NULL);
    if (!greeting.job)
        return;
    random_hex(client->nonce, sizeof client->nonce);
    struct buf path = {0};
    buf_printf(&path, HELLO_PATH "?rank=%u&nonce=%s&job=", greeting.rank, client->nonce);
    percent_encode(&path, greeting.job, "");
    buf_puts(&path, "&job_uid=");
    percent_encode(&path, greeting.job_uid, "");
    if (request->token)
        buf_printf(&path, "&proof=%s", proof_of_hello(request->token, client->nonce, greeting).hex);
    client->hello_path = buf_take(&path);
    const struct client *sibling = request->sibling;
    if (sibling && sibling->is_welcome && *sibling->challenge && !client->is_welcome) {
        memcpy(client->challenge, sibling->challenge, NONCE_SIZE);
        client->address_index = sibling->address_index;
        client->is_welcome = true;
    }
}

void client_send(struct client *client, const struct client_request *request,
                 client_callback *callback, void *context)
{
    if (client_is_busy(client))
        client_disconnect(client);
    prepare_hello(client, request);
    replace_text(&client->path, request->path);
    client->is_post = request->body;
    client->is_protobuf = request->protobuf_size;
    client->largest_answer = request->largest_answer;
    buf_free(&client->body);
    if (request->body)
        buf_add(&client->body, request->body,
                client->is_protobuf ? request->protobuf_size : strlen(request->body));
    replace_text(&client->token, request->token);
    replace_text(&client->etag, request->etag);
    client->callback = callback;
    client->context = context;
    if (request->timeout)
        timer_start(&client->timer, request->timeout);

    client->stage = RESOLVING;
    if (!client->connection)
        lookup_refresh(&client->lookup);
    proceed_if_resolved(client);
}

bool client_is_busy(const struct client *client)
{
    return client->stage != IDLE;
}

void client_disconnect(struct client *client)
{
    if (client->connection)
        evhttp_connection_free(client->connection);
    client->connection = NULL;
    tls_call_free(client->call);
    client->call = NULL;
    client->is_welcome = false;
    client->stage = IDLE;
    timer_stop(&client->timer);
    buf_free(&client->answer_body);
}
