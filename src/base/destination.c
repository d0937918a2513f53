#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { MOST_LINKS = 40, READER_TRIES = 50, READER_PAUSE_MILLISECONDS = 20 };

static char *directory_of(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

/* A link in /proc stands for a file that some process has open, and not for the name it shows. */
static bool is_in_proc(const char *path)
{
    AUTO_FREE char *directory = directory_of(path);
    struct statfs system;
    return statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Unlike realpath(), this also follows a link to a file that has yet to be made. */
static char *follow_links(const char *path)
{
    char *target = xstrdup(path);
    for (int i = 0; i < MOST_LINKS && !is_in_proc(target); i++) {
        char next[PATH_MAX] = "";
        if (readlink(target, next, sizeof next - 1) < 0)
            break;
        AUTO_FREE char *directory = directory_of(target);
        free(target);
        target = *next == '/' ? xstrdup(next) : xasprintf("%s/%s", directory, next);
    }
    return target;
}

/* The descriptor of ours that the path names, or -1. */
static int named_descriptor(const char *path)
{
    AUTO_FREE char *target = follow_links(path);
    AUTO_FREE char *directory = directory_of(target);
    AUTO_FREE char *theirs = realpath(directory, NULL);
    AUTO_FREE char *ours = realpath("/proc/self/fd", NULL);
    uint64_t fd;
    return ours && text_equal(theirs, ours) && text_to_uint(basename(target), INT_MAX, &fd)
               ? (int)fd
               : -1;
}

bool destination_is_stream(const char *path)
{
    AUTO_FREE char *target = follow_links(path);
    struct stat status;
    return is_in_proc(target) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

bool destination_hold(const char **path, struct arena *arena, struct error *err)
{
    int fd = *path ? named_descriptor(*path) : -1;
    if (fd < 0)
        return true;
    int copy = is_open_for_writing(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (copy < 0)
        return fail(err, ERR_MALFORMED, "%s is not open for writing", *path);
    *path = arena_printf(arena, "/dev/fd/%d", copy);
    return true;
}

/* A FIFO's reader may be a moment late, but one that never comes must not keep us from ending. */
static int open_stream(const char *path)
{
    for (int tries = 1;; tries++) {
        int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0 || errno != ENXIO || tries == READER_TRIES)
            return fd;
        poll(NULL, 0, READER_PAUSE_MILLISECONDS);
    }
}

static bool write_stream(const char *path, const void *bytes, size_t size, struct error *err)
{
    /* Opening our stdout again would give a second offset, and the two would overwrite each other.
     */
    int ours = named_descriptor(path);
    AUTO_CLOSE int fd = ours >= 0 ? fcntl(ours, F_DUPFD_CLOEXEC, 0) : open_stream(path);
    if (fd < 0 && errno == ENXIO)
        return fail(err, ERR_UNAVAILABLE, "cannot write %s: nothing reads from it", path);
    return (fd >= 0 && write_all(fd, bytes, size)) || fail_on_file(err, "write", path);
}

typedef int put_in_place(const char *from, const char *to);

/* Leaves the cause of a failure in errno. */
static bool write_beside(const char *path, const void *bytes, size_t size, mode_t mode,
                         put_in_place *put)
{
    AUTO_FREE char *target = follow_links(path);
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", target);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return false;
    if (!write_all(fd, bytes, size) || fchmod(fd, mode) || fsync(fd) || put(temporary, target)) {
        int cause = errno;
        unlink(temporary);
        errno = cause;
        return false;
    }
    sync_directory_of(target);
    return true;
}

static bool write_in_place(const char *path, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd >= 0 && write_all(fd, bytes, size) && fsync(fd) == 0;
}

static bool write_whole(const char *path, const void *bytes, size_t size, mode_t mode,
                        put_in_place *put, struct error *err)
{
    /* The kernel refuses a loop of links, and a link that another user has left in /tmp. */
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return fail_on_file(err, "write", path);
    if (destination_is_stream(path))
        return write_stream(path, bytes, size, err);
    if ((exists && put != rename) || write_beside(path, bytes, size, mode, put))
        return true;
    bool cannot_rename = exists && (errno == EBUSY || errno == EACCES || errno == EROFS);
    return (cannot_rename && write_in_place(path, bytes, size)) || fail_on_file(err, "write", path);
}

bool destination_replace(const char *path, const void *bytes, size_t size, mode_t mode,
                         struct error *err)
{
    return write_whole(path, bytes, size, mode, rename, err);
}

static int link_if_absent(const char *from, const char *to)
{
    return link(from, to) && errno != EEXIST ? -1 : unlink(from);
}

bool destination_create(const char *path, const void *bytes, size_t size, mode_t mode,
                        struct error *err)
{
    return write_whole(path, bytes, size, mode, link_if_absent, err);
}
