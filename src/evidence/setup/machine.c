/* The facts of this machine that matter to collectives, and what is known to break them. */
#include <glob.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "facts.h"
#include "io/net/socket.h"

#define GIB (UINT64_C(1) << 30)

enum { LARGEST_SCRIPT = 4 * MIB, DOCKERS_SHARED_MEMORY = 64 * MIB, ANY_PORT = 9 };

void draft_add_script(struct draft *draft, const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    struct stat status;
    /* Reading a pipe would take the script from the command. */
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read(path, LARGEST_SCRIPT, &text, &ignored))
        draft_add_digest(draft, basename(path), FACT_DIGEST, buf_text(&text), text.size);
}

/* /dev/shm is half the memory, which differs a little between machines of one model. */
static const char *rough_size(uint64_t bytes, struct arena *arena)
{
    uint64_t power = GIB;
    if (bytes < GIB)
        return bytes < (uint64_t)MIB ? arena_printf(arena, "%" PRIu64 " KiB", bytes >> 10)
                                     : arena_printf(arena, "%" PRIu64 " MiB", bytes >> 20);
    while (bytes / 5 * 4 >= power)
        power *= 2;
    return arena_printf(arena, "about %" PRIu64 " GiB", power >> 30);
}

static bool has_infiniband(void)
{
    glob_t devices;
    bool is_found = glob("/sys/class/infiniband/*", 0, NULL, &devices) == 0;
    globfree(&devices);
    return is_found;
}

void draft_add_machine(struct draft *draft, bool needs_shared_memory)
{
    struct statvfs shared;
    if (statvfs("/dev/shm", &shared) == 0 && shared.f_blocks) {
        uint64_t bytes = (uint64_t)shared.f_blocks * shared.f_frsize;
        draft_add(draft, "/dev/shm", "%s", rough_size(bytes, draft->arena));
        if (needs_shared_memory && bytes <= DOCKERS_SHARED_MEMORY)
            draft_add_flaw(draft, "/dev/shm has only %s, which NCCL and data loaders soon fill",
                           rough_size(bytes, draft->arena));
    }
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    bool is_limited = locked.rlim_cur < RLIM_INFINITY / 2;
    const char *limit = is_limited ? rough_size(locked.rlim_cur, draft->arena) : "unlimited";
    draft_add(draft, "locked memory", "%s", limit);
    if (locked.rlim_cur < GIB && has_infiniband())
        draft_add_flaw(draft,
                       "locked memory is limited to %s, which is too little for InfiniBand; "
                       "raise it with ulimit -l unlimited",
                       limit);
    AUTO_BUF struct buf driver = {0};
    struct error ignored;
    if (file_read("/sys/module/nvidia/version", MAX_ID_BYTES, &driver, &ignored))
        draft_add(draft, "GPU driver", "%s", text_trim(buf_text(&driver)));
}

static const char *interface_with(const struct ifaddrs *all, const char *address)
{
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;
        char text[INET6_ADDRSTRLEN] = "";
        if (family == AF_INET || family == AF_INET6)
            socket_address_text((const void *)one->ifa_addr, text);
        if (*text && text_equal(text, address))
            return one->ifa_name;
    }
    return NULL;
}

/* Connecting a datagram socket chooses the route, and sends nothing. */
static const char *interface_towards(const struct ifaddrs *all, const char *peer, int *mtu)
{
    union socket_address address;
    if (!socket_address_parse(peer, ANY_PORT, &address) || host_is_loopback(peer))
        return NULL;
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, &address.any, sizeof address) != 0 ||
        getsockname(fd, &address.any, &(socklen_t){sizeof address}) != 0)
        return NULL;
    char own[INET6_ADDRSTRLEN];
    socket_address_text(&address, own);
    const char *name = interface_with(all, own);
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name ? name : "");
    *mtu = ioctl(fd, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;
    return name;
}

struct search {
    size_t found, missing;
};

static struct search look_for(const struct ifaddrs *all, const char *names, bool are_prefixes)
{
    AUTO_FREE char *copy = xstrdup(names);
    struct search search = {0};
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        const struct ifaddrs *one = all;
        while (one && !(are_prefixes ? text_after(one->ifa_name, name) != NULL
                                     : text_equal(one->ifa_name, name)))
            one = one->ifa_next;
        search.found += one != NULL;
        search.missing += !one;
    }
    return search;
}

/* gloo needs each interface that it is given. NCCL needs one, by its prefix or after "=" its name.
 */
static void check_interface_names(struct draft *draft, const struct ifaddrs *all,
                                  const char *variable)
{
    const char *gloo = text_after(variable, "GLOO_SOCKET_IFNAME=");
    const char *nccl = text_after(variable, "NCCL_SOCKET_IFNAME=");
    bool is_missing = gloo && *gloo && look_for(all, gloo, false).missing;
    if (nccl && *nccl && *nccl != '^')
        is_missing = !look_for(all, nccl + (*nccl == '='), *nccl != '=').found;
    if (is_missing && text_is_plain(variable) && strlen(variable) < MAX_FACT_BYTES)
        draft_add_flaw(draft, "%s names an interface that does not exist", variable);
}

void draft_add_network(struct draft *draft, const char *chief, const char *own,
                       const struct text_list *variables)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    int mtu = 0;
    const char *route = interface_towards(all, chief, &mtu), *named = interface_with(all, own);
    if (route && mtu)
        draft_add(draft, "MTU", "%d", mtu);
    if (host_is_loopback(own))
        draft_add_flaw(draft, "the host's name leads to %s, which no other node can reach", own);
    if (route && text_equal(route, named))
        draft_add(draft, "host name", "on the route to the chief");
    else if (route && (named || host_is_loopback(own)))
        draft_add(draft, "host name", "on %s", named ? named : "loopback");
    for (size_t i = 0; i < variables->count; i++)
        check_interface_names(draft, all, variables->items[i]);
    freeifaddrs(all);
}
