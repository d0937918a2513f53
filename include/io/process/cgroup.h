/* The memory of our own cgroup, which the command shares. What cannot be read is 0. */
#pragma once

#include <stdint.h>

struct cgroup_memory {
    uint64_t used, limit; /* of the nearest cgroup that has a limit */
    uint64_t oom_kills;
};

struct cgroup_memory cgroup_read_memory(void);
