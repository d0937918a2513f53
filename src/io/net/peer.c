#include "io/net/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/net/socket.h"

/* Returns the family of an address that may be IPv4 within IPv6. */
static uint8_t take_address(const union socket_address *address, __be32 words[4], __be16 *port)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    bool is_v4 = address->any.sa_family == AF_INET;
    *port = address->v4.sin_port;
    if (is_v4 || IN6_IS_ADDR_V4MAPPED(v6)) {
        words[0] = is_v4 ? address->v4.sin_addr.s_addr : v6->s6_addr32[3];
        return AF_INET;
    }
    memcpy(words, v6, sizeof *v6);
    return AF_INET6;
}

/* Asks the kernel for the socket whose ends are ours turned round. */
static bool find_other_end(int fd, struct inet_diag_msg *found)
{
    union socket_address ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) != 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                  {.sdiag_protocol = IPPROTO_TCP,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct inet_diag_sockid *id = &question.body.id;
    question.body.sdiag_family = take_address(&theirs, id->idiag_src, &id->idiag_sport);
    take_address(&ours, id->idiag_dst, &id->idiag_dport);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool is_answered = kernel >= 0 && send(kernel, &question, sizeof question, 0) > 0 &&
                       recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                       answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    *found = answer.body;
    /* A socket that its program has closed reads as root's, and a listener may stand in for it. */
    return is_answered && found->idiag_inode && found->id.idiag_dport == id->idiag_dport;
}

bool is_in_pod(void)
{
    return getenv("KUBERNETES_SERVICE_HOST");
}

bool peer_is_trusted_neighbour(int fd)
{
    struct inet_diag_msg peer;
    return is_in_pod() ||
           (find_other_end(fd, &peer) && (peer.idiag_uid == geteuid() || !peer.idiag_uid));
}
