#include "evidence/observer/loading.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program.h"

#define PRELOAD "LD_PRELOAD="

/* The index of the assignment that starts with `prefix`, or else that of the final NULL. */
static size_t index_of(char *const *variables, const char *prefix)
{
    size_t i = 0;
    while (variables[i] && strncmp(variables[i], prefix, strlen(prefix)) != 0)
        i++;
    return i;
}

/* getenv() will not do: bash replaces it with one that reads the shell's own variables. */
static const char *value_of(char *const *variables, const char *prefix)
{
    const char *assignment = variables ? variables[index_of(variables, prefix)] : NULL;
    return assignment ? assignment + strlen(prefix) : NULL;
}

static size_t count_of(char *const *variables)
{
    size_t count = 0;
    while (variables[count])
        count++;
    return count;
}

bool observer_find_address(char *const *variables, struct observer_address *address)
{
    const char *value = value_of(variables, OBSERVER_VARIABLE "=");
    size_t length = value ? strcspn(value, ":") : 0;
    if (!length || length >= sizeof address->name || !value[length])
        return false;
    *address = (struct observer_address){.library = value + length + 1};
    memcpy(address->name, value, length);
    /* The path goes into a list, and into a command for the shell. */
    return !address->library[strspn(address->library, "/procfd0123456789")];
}

/* On another host, or once `run` has gone, the path leads nowhere or to some other file. */
static bool is_served(const struct observer_address *address)
{
    char target[2 * sizeof address->name] = "";
    return readlink(address->library, target, sizeof target - 1) > 0 &&
           strstr(target, address->name) && access(address->library, R_OK) == 0;
}

/* A program with fewer capabilities than `run` may not open its files, as after `capsh --drop`. */
static bool exec_drops_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, held);
    if (held[0].permitted && prctl(PR_GET_SECUREBITS) & SECBIT_NOROOT)
        return true;
    for (unsigned long i = 0; i < 32UL * _LINUX_CAPABILITY_U32S_3; i++)
        if (held[i / 32].permitted >> i % 32 & 1 && prctl(PR_CAPBSET_READ, i) == 0)
            return true;
    return false;
}

static bool is_preloaded_last(char *const *variables, const char *library)
{
    const char *list = value_of(variables, PRELOAD), *colon = list ? strrchr(list, ':') : NULL;
    return list && strcmp(colon ? colon + 1 : list, library) == 0;
}

const char *observer_library_for(const char *program, bool searches_path, char *const *variables)
{
    int saved_errno = errno;
    struct observer_address address;
    char found[PATH_MAX];
    if (!program || !observer_find_address(variables, &address))
        return NULL;
    if (searches_path && !strchr(program, '/'))
        program = program_find(program, value_of(environ, "PATH="), found);
    bool will_load = program && !is_preloaded_last(variables, address.library) &&
                     !value_of(variables, "LD_TRACE_LOADED_OBJECTS=") &&
                     program_takes_library(program) && is_served(&address) &&
                     !exec_drops_capabilities();
    errno = saved_errno;
    return will_load ? address.library : NULL;
}

size_t observer_preload_size(char *const *variables, const char *library)
{
    const char *own = value_of(variables, PRELOAD);
    return (count_of(variables) + 2) * sizeof(char *) + sizeof PRELOAD ":" +
           (own ? strlen(own) : 0) + strlen(library);
}

char **observer_preload(char *const *variables, const char *library, void *room)
{
    size_t count = count_of(variables);
    char **copy = memcpy(room, variables, count * sizeof *copy);
    copy[count] = copy[count + 1] = NULL;
    char **slot = copy + index_of(copy, PRELOAD), *assignment = (char *)(copy + count + 2);
    char *end = *slot ? stpcpy(stpcpy(assignment, *slot), ":") : stpcpy(assignment, PRELOAD);
    stpcpy(end, library);
    *slot = assignment;
    return copy;
}

void observer_forget_preload(char **variables)
{
    /* A leak checker in the program must find a pointer to this. */
    static char *volatile shortened;
    struct observer_address address;
    if (!observer_find_address(variables, &address) ||
        !is_preloaded_last(variables, address.library))
        return;
    char **slot = variables + index_of(variables, PRELOAD);
    if (!*slot)
        return;
    const char *colon = strrchr(*slot, ':');
    if (!colon)
        memmove(slot, slot + 1, count_of(slot) * sizeof *slot);
    else if ((shortened = strndup(*slot, (size_t)(colon - *slot))))
        *slot = shortened;
}
