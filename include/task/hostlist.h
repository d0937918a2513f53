/* Slurm's compressed node lists, such as "login,gpu[01-04,08]" or "rack[1-2]n[1-8]-ib". */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct host_list {
    const char **hosts; /* NULL if unknown */
    size_t count;
};

/*
 * Lists the hosts in the order of `scontrol show hostnames`. A malformed list, or one of more than
 * MAX_HOSTS, is refused before anything is allocated. The error does not name the variable.
 */
bool hostlist_expand(const char *text, struct arena *arena, struct host_list *list,
                     struct error *err);
