#include "io/net/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

bool socket_address_parse(const char *host, int port, union socket_address *address)
{
    *address = (union socket_address){.v6 = {.sin6_port = htons((uint16_t)port)}};
    bool is_v6 = strchr(host, ':');
    address->any.sa_family = is_v6 ? AF_INET6 : AF_INET;
    return is_v6 ? inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1
                 : inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

void socket_address_text(const union socket_address *address, char text[INET6_ADDRSTRLEN])
{
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr[12], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

static int listen_on(const char *host, int *port)
{
    union socket_address address;
    socklen_t size = sizeof address;
    if (!socket_address_parse(host, *port, &address)) {
        errno = EINVAL;
        return -1;
    }
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    const int on = 1, off = 0;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (address.any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, &address.any, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &address.any, &size)) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    *port = ntohs(address.v4.sin_port);
    return fd;
}

int socket_listen(struct endpoint *at, struct error *err)
{
    const char *host = strcmp(at->host, "localhost") == 0 ? "127.0.0.1" : at->host;
    int fd = listen_on(*host ? host : "::", &at->port);
    if (fd < 0 && !*host && errno != EADDRINUSE) /* a kernel without IPv6 */
        fd = listen_on("0.0.0.0", &at->port);
    if (fd < 0) {
        const char *cause = strerror(errno);
        AUTO_BUF struct buf where = {0};
        buf_add_endpoint(&where, at->host, at->port);
        error_set(err, ERR_UNAVAILABLE, "cannot listen on %s (--listen): %s", buf_text(&where),
                  cause);
    }
    return fd;
}
