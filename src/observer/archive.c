#include "observer/archive.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/embed.h"

#define NAME_PREFIX "rollcall-observer-"

EMBED(sitecustomize_py, "src/observer/sitecustomize.py");
EMBED(observer_py, "src/observer/observer.py");
EMBED(collectives_py, "src/observer/collectives.py");
EMBED(gloo_py, "src/observer/gloo.py");
EMBED(nccl_py, "src/observer/nccl.py");
EMBED(progress_py, "src/observer/progress.py");
EMBED(probe_py, "src/observer/probe.py");

static const struct file {
    const char *name, *begin, *end;
} files[] = {
    {"sitecustomize.py", sitecustomize_py, sitecustomize_py_end},
    {"observer.py", observer_py, observer_py_end},
    {"collectives.py", collectives_py, collectives_py_end},
    {"gloo.py", gloo_py, gloo_py_end},
    {"nccl.py", nccl_py, nccl_py_end},
    {"progress.py", progress_py, progress_py_end},
    {"probe.py", probe_py, probe_py_end},
};

enum { ZIP_VERSION = 10, ZIP_FIRST_DAY = 0x21 };

static void add_number(struct buf *out, uint64_t number, size_t bytes)
{
    for (; bytes > 0; bytes--, number >>= 8)
        buf_putc(out, (char)(number & 0xFF));
}

static uint32_t checksum_of(const struct file *file)
{
    uint32_t sum = UINT32_MAX;
    for (const char *at = file->begin; at < file->end; at++) {
        sum ^= (uint8_t)*at;
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320 : 0);
    }
    return ~sum;
}

/* The fields that a file's header and its entry in the directory share. */
static void add_description(struct buf *out, const struct file *file, const char *path)
{
    add_number(out, ZIP_VERSION, 2);
    add_number(out, 0, 6); /* no flags, no compression, midnight */
    add_number(out, ZIP_FIRST_DAY, 2);
    add_number(out, checksum_of(file), 4);
    add_number(out, (size_t)(file->end - file->begin), 4);
    add_number(out, (size_t)(file->end - file->begin), 4);
    add_number(out, strlen(path), 4);
}

static void add_archive(struct buf *out, const char *folder, struct arena *arena)
{
    AUTO_BUF struct buf directory = {0};
    for (const struct file *file = files; file < files + COUNT_OF(files); file++) {
        const char *path = arena_printf(arena, "%s/%s", folder, file->name);
        buf_puts(&directory, "PK\1\2");
        add_number(&directory, ZIP_VERSION, 2);
        add_description(&directory, file, path);
        add_number(&directory, 0, 10); /* no comment, one disk, no attributes */
        add_number(&directory, out->size, 4);
        buf_puts(&directory, path);

        buf_puts(out, "PK\3\4");
        add_description(out, file, path);
        buf_puts(out, path);
        buf_add(out, file->begin, (size_t)(file->end - file->begin));
    }
    size_t directory_offset = out->size;
    buf_add(out, directory.data, directory.size);
    buf_puts(out, "PK\5\6");
    add_number(out, 0, 4);
    add_number(out, COUNT_OF(files), 2);
    add_number(out, COUNT_OF(files), 2);
    add_number(out, directory.size, 4);
    add_number(out, directory_offset, 4);
    add_number(out, 0, 2);
}

char *observer_name(uint64_t command_id, struct arena *arena)
{
    return arena_printf(arena, NAME_PREFIX "%" PRIx64, command_id);
}

char *observer_remove_from_path(const char *path, struct arena *arena)
{
    AUTO_BUF struct buf kept = {0};
    bool is_first = true;
    for (char *rest = arena_strdup(arena, path), *entry; (entry = strsep(&rest, ":"));) {
        if (strstr(entry, "/" NAME_PREFIX))
            continue;
        buf_printf(&kept, "%s%s", is_first ? "" : ":", entry);
        is_first = false;
    }
    return arena_strdup(arena, buf_text(&kept));
}

char *observer_python_path(uint64_t command_id, const char *inherited, struct arena *arena)
{
    const char *name = observer_name(command_id, arena);
    AUTO_BUF struct buf archive = {0};
    add_archive(&archive, name, arena);
    int fd = memfd_create("rollcall-observer", MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (write(fd, archive.data, archive.size) != (ssize_t)archive.size) {
        close(fd);
        return NULL;
    }
    const char *rest = observer_remove_from_path(inherited ? inherited : "", arena);
    return arena_printf(arena, "/proc/%d/fd/%d/%s%s%s", getpid(), fd, name, *rest ? ":" : "", rest);
}
