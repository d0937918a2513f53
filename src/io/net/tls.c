#include "tls.h"

#include <errno.h>
#include <mbedtls/error.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/limits.h"
#include "io/net/socket.h"

struct tls_trust {
    char *ca_file;
    mbedtls_x509_crt roots;
    bool is_loaded;
};

struct tls_call {
    struct tls_request request;
    struct buf unsent, answer;
    size_t sent;
    mbedtls_net_context socket;
    mbedtls_ssl_config config;
    mbedtls_ssl_context ssl;
    struct event *event;
    char failure[256];
};

struct tls_trust *tls_trust_new(const char *ca_file)
{
    struct tls_trust *trust = xcalloc(1, sizeof *trust);
    trust->ca_file = xstrdup(ca_file ? ca_file : getenv("SSL_CERT_FILE"));
    mbedtls_x509_crt_init(&trust->roots);
    return trust;
}

void tls_trust_free(struct tls_trust *trust)
{
    if (!trust)
        return;
    mbedtls_x509_crt_free(&trust->roots);
    free(trust->ca_file);
    free(trust);
}

/* Debian's bundle, Red Hat's and SUSE's. */
static bool load_roots(struct tls_trust *trust)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem"};
    for (size_t i = 0; !trust->is_loaded && i < (trust->ca_file ? 1 : COUNT_OF(bundles)); i++)
        trust->is_loaded = mbedtls_x509_crt_parse_file(
                               &trust->roots, trust->ca_file ? trust->ca_file : bundles[i]) >= 0;
    return trust->is_loaded;
}

static int fill_randomly(UNUSED void *context, unsigned char *bytes, size_t size)
{
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

/* Mbed TLS 2 compares a certificate's names with the host's, and not its addresses. */
static int accept_address(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags)
{
    const struct tls_call *call = context;
    union socket_address host;
    if (depth || !socket_address_parse(call->request.host, 0, &host))
        return 0;
    bool is_v4 = host.any.sa_family == AF_INET;
    const void *bytes = is_v4 ? (void *)&host.v4.sin_addr : (void *)&host.v6.sin6_addr;
    size_t size = is_v4 ? sizeof host.v4.sin_addr : sizeof host.v6.sin6_addr;
    for (const mbedtls_x509_sequence *name = &certificate->subject_alt_names; name;
         name = name->next)
        if ((name->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK) == MBEDTLS_X509_SAN_IP_ADDRESS &&
            name->buf.len == size && memcmp(name->buf.p, bytes, size) == 0)
            *flags &= ~(uint32_t)MBEDTLS_X509_BADCERT_CN_MISMATCH;
    return 0;
}

static int send_bytes(void *socket, const unsigned char *bytes, size_t size)
{
    ssize_t sent = send(((mbedtls_net_context *)socket)->fd, bytes, size, MSG_NOSIGNAL);
    return sent >= 0         ? (int)sent
           : errno == EAGAIN ? MBEDTLS_ERR_SSL_WANT_WRITE
                             : MBEDTLS_ERR_NET_SEND_FAILED;
}

static void describe_failure(struct tls_call *call, int status)
{
    char words[200] = "";
    if (status == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED)
        mbedtls_x509_crt_verify_info(words, sizeof words, "",
                                     mbedtls_ssl_get_verify_result(&call->ssl));
    else if (status != MBEDTLS_ERR_NET_SEND_FAILED)
        mbedtls_strerror(status, words, sizeof words);
    snprintf(call->failure, sizeof call->failure, "%.*s%s", (int)strcspn(words, "\n"), words,
             status == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED ? " (see --ca-file)"
             : *words                                      ? ""
                                                           : "connection refused, or no route");
}

/* Returns 0 once the answer has ended, and otherwise Mbed TLS's status. */
static int proceed(struct tls_call *call)
{
    while (call->sent < call->unsent.size) {
        int size = mbedtls_ssl_write(&call->ssl, (unsigned char *)call->unsent.data + call->sent,
                                     call->unsent.size - call->sent);
        if (size < 0)
            return size;
        call->sent += (size_t)size;
    }
    while (!call->request.has_enough(call->request.context, &call->answer)) {
        unsigned char piece[16 * KIB];
        int size = mbedtls_ssl_read(&call->ssl, piece, sizeof piece);
        if (size <= 0)
            return size == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY ? 0 : size;
        buf_add(&call->answer, piece, (size_t)size);
    }
    return 0;
}

static void on_ready(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct tls_call *call = context;
    int status = *call->failure ? 0 : proceed(call);
    if (status == MBEDTLS_ERR_SSL_WANT_READ || status == MBEDTLS_ERR_SSL_WANT_WRITE) {
        event_assign(call->event, event_get_base(call->event), fd,
                     status == MBEDTLS_ERR_SSL_WANT_READ ? EV_READ : EV_WRITE, on_ready, call);
        event_add(call->event, NULL);
        return;
    }
    if (status)
        describe_failure(call, status);
    call->request.on_end(call->request.context, &call->answer,
                         *call->failure ? call->failure : NULL);
}

static const char *set_up(struct tls_call *call, struct tls_trust *trust)
{
    if (!load_roots(trust))
        return trust->ca_file ? "--ca-file holds no certificate that can be read"
                              : "this system has no certificates to trust; pass --ca-file";
    mbedtls_ssl_config *config = &call->config;
    mbedtls_ssl_config_defaults(config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                MBEDTLS_SSL_PRESET_DEFAULT);
    mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
    mbedtls_ssl_conf_authmode(config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_ca_chain(config, &trust->roots, NULL);
    mbedtls_ssl_conf_verify(config, accept_address, call);
    mbedtls_ssl_conf_rng(config, fill_randomly, NULL);
    if (mbedtls_ssl_setup(&call->ssl, config) ||
        mbedtls_ssl_set_hostname(&call->ssl, call->request.host))
        return "cannot set up TLS";
    mbedtls_ssl_set_bio(&call->ssl, &call->socket, send_bytes, mbedtls_net_recv, NULL);
    union socket_address address;
    socket_address_parse(call->request.address, call->request.port, &address);
    call->socket.fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool has_begun =
        connect(call->socket.fd, &address.any, sizeof address) == 0 || errno == EINPROGRESS;
    return has_begun ? NULL : "connection refused, or no route";
}

struct tls_call *tls_call_new(struct event_base *loop, struct tls_trust *trust,
                              const struct tls_request *request)
{
    struct tls_call *call = xcalloc(1, sizeof *call);
    call->request = *request;
    buf_add(&call->unsent, request->bytes->data, request->bytes->size);
    mbedtls_net_init(&call->socket);
    mbedtls_ssl_config_init(&call->config);
    mbedtls_ssl_init(&call->ssl);
    const char *failure = set_up(call, trust);
    snprintf(call->failure, sizeof call->failure, "%s", failure ? failure : "");
    call->event = must(event_new(loop, call->socket.fd, EV_WRITE, on_ready, call));
    if (failure)
        event_active(call->event, EV_WRITE, 0);
    else
        event_add(call->event, NULL);
    return call;
}

void tls_call_free(struct tls_call *call)
{
    if (!call)
        return;
    event_free(call->event);
    mbedtls_net_free(&call->socket);
    mbedtls_ssl_free(&call->ssl);
    mbedtls_ssl_config_free(&call->config);
    buf_free(&call->unsent);
    buf_free(&call->answer);
    free(call);
}
