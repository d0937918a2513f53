#include "io/process/cgroup.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"

/* Version 1 has a huge number where version 2 has "max". */
#define NO_LIMIT_FROM (UINT64_C(1) << 60)

static const struct layout {
    const char *marker; /* what precedes our path in /proc/self/cgroup */
    const char *root, *used, *limit, *events, *file_cache;
} layouts[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.usage_in_bytes", "memory.limit_in_bytes",
     "memory.oom_control", "total_inactive_file "},
    {"0::", "/sys/fs/cgroup", "memory.current", "memory.max", "memory.events", "inactive_file "},
};

/* The number at the start of the file, or after `key` at the start of a line. */
static bool read_number(const char *directory, const char *name, const char *key, uint64_t *number)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name), *line = xasprintf("\n%s", key);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    buf_putc(&text, '\n');
    const char *at =
        file_read(path, 64 * KIB, &text, &ignored) ? strstr(buf_text(&text), line) : NULL;
    *number = at ? strtoull(at + strlen(line), NULL, 10) : 0;
    return at;
}

/* Slurm sets its limit some levels up, and a container may see only the top of its path. */
static struct cgroup_memory read_upwards(const struct layout *layout, char *directory)
{
    struct cgroup_memory memory = {0};
    bool has_counter = false;
    for (; strlen(directory) >= strlen(layout->root) && !memory.limit;
         *strrchr(directory, '/') = '\0') {
        uint64_t limit, cache;
        has_counter =
            has_counter || read_number(directory, layout->events, "oom_kill ", &memory.oom_kills);
        if (!read_number(directory, layout->limit, "", &limit) || !limit || limit >= NO_LIMIT_FROM)
            continue;
        memory.limit = limit;
        /* Cached files fill any limit in time, and are no danger. */
        read_number(directory, layout->used, "", &memory.used);
        read_number(directory, "memory.stat", layout->file_cache, &cache);
        memory.used -= cache < memory.used ? cache : memory.used;
    }
    return memory;
}

struct cgroup_memory cgroup_read_memory(void)
{
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    file_read("/proc/self/cgroup", 64 * KIB, &text, &ignored);
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        const char *path = strstr(buf_text(&text), layout->marker);
        if (!path)
            continue;
        path += strlen(layout->marker);
        AUTO_FREE char *directory =
            xasprintf("%s%.*s", layout->root, (int)strcspn(path, "\n"), path);
        return read_upwards(layout, directory);
    }
    return (struct cgroup_memory){0};
}
