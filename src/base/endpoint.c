#include "base/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "base/text.h"

static bool is_host(const char *host)
{
    struct in6_addr address;
    if (strchr(host, ':'))
        return inet_pton(AF_INET6, host, &address) == 1;
    for (; *host; host++)
        if (!isalnum((unsigned char)*host) && !strchr("-._", *host))
            return false;
    return true;
}

static bool split(const char *text, struct endpoint *endpoint)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    const char *end = strchrnul(host, bracketed ? ']' : ':');
    if (bracketed && !*end)
        return false;
    if (!bracketed && *end && strchr(end + 1, ':'))
        end += strlen(end);

    size_t length = (size_t)(end - host);
    if (length >= sizeof endpoint->host || (bracketed && !memchr(host, ':', length)))
        return false;
    memcpy(endpoint->host, host, length);
    endpoint->host[length] = '\0';

    const char *rest = end + bracketed;
    uint64_t port = 0;
    if (*rest && (*rest != ':' || !text_to_uint(rest + 1, UINT16_MAX, &port)))
        return false;
    endpoint->port = *rest ? (int)port : -1;
    return *text && is_host(endpoint->host);
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err)
{
    return split(text, endpoint) ||
           fail(err, ERR_MALFORMED, "expected HOST:PORT or [V6]:PORT, got \"%.100s\"", text);
}

void buf_add_endpoint(struct buf *buf, const char *host, int port)
{
    buf_printf(buf, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

bool host_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(host, "localhost") == 0;
}

void buf_add_local_url(struct buf *buf, const struct endpoint *at)
{
    bool is_everywhere =
        !*at->host || text_equal(at->host, "0.0.0.0") || text_equal(at->host, "::");
    buf_puts(buf, "http://");
    buf_add_endpoint(buf, is_everywhere ? "127.0.0.1" : at->host, at->port);
}
