#include "io/net/connections.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/net/socket.h"

/* The places of the fields in a line of /proc/net/tcp. */
enum { PEER = 2, TIMER = 5, RESENT = 6, USER = 7, INODE = 9, FIELDS };
enum { LEAST_RESENT = 3, HEX_DIGITS_IN_WORD = 8 };

/* An address is printed as 32-bit words in the machine's own byte order, and then a colon. */
static void read_address(const char *text, char address[INET6_ADDRSTRLEN])
{
    uint32_t words[4] = {0};
    size_t count = strcspn(text, ":") / HEX_DIGITS_IN_WORD;
    for (size_t i = 0; i < count && i < COUNT_OF(words); i++) {
        AUTO_FREE char *word = xstrndup(text + i * HEX_DIGITS_IN_WORD, HEX_DIGITS_IN_WORD);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    union socket_address peer = {.v6.sin6_family = count > 1 ? AF_INET6 : AF_INET};
    if (count > 1)
        memcpy(&peer.v6.sin6_addr, words, sizeof words);
    else
        peer.v4.sin_addr.s_addr = words[0];
    socket_address_text(&peer, address);
}

/* A connection that has outlived its process has no inode, and may be an earlier job's. */
static bool is_stuck(char *line, char address[INET6_ADDRSTRLEN])
{
    const char *fields[FIELDS];
    char *rest = NULL;
    for (size_t i = 0; i < FIELDS; i++)
        if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return false;
    bool is_ours = strtoul(fields[USER], NULL, 10) == geteuid() && !text_equal(fields[INODE], "0");
    if (!is_ours || !text_after(fields[TIMER], "01:") ||
        strtoul(fields[RESENT], NULL, 16) < LEAST_RESENT)
        return false;
    read_address(fields[PEER], address);
    return true;
}

static void add_once(struct text_list *list, const char *text, struct arena *arena)
{
    if (!text_list_has(list, text))
        text_list_add(list, arena_strdup(arena, text), arena);
}

struct text_list connections_list_stuck(size_t most, struct arena *arena)
{
    static const char *const paths[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    struct text_list stuck = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        FILE *file = fopen(paths[i], "re");
        char line[256], address[INET6_ADDRSTRLEN];
        while (file && stuck.count < most && fgets(line, sizeof line, file))
            if (is_stuck(line, address))
                add_once(&stuck, address, arena);
        if (file)
            fclose(file);
    }
    return stuck;
}
