#include "evidence/observer/library.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/file.h"
#include "evidence/observer/loading.h"

EMBED(preload_so, ROLLCALL_PRELOAD);

char *observer_name(uint64_t command_id, struct arena *arena)
{
    return arena_printf(arena, "rollcall-observer-%" PRIx64, command_id);
}

/* A security module can forbid this, and then the loader would complain in every process. */
static bool can_hold_code(int fd)
{
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    return code != MAP_FAILED && munmap(code, 1) == 0;
}

char *observer_serve_library(uint64_t command_id, struct arena *arena)
{
    const char *name = observer_name(command_id, arena);
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (!write_all(fd, preload_so, (size_t)(preload_so_end - preload_so)) || !can_hold_code(fd)) {
        close(fd);
        return NULL;
    }
    return arena_printf(arena, OBSERVER_VARIABLE "=%s:/proc/%d/fd/%d", name, getpid(), fd);
}
