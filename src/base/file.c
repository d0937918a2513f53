#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool fail_on_file(struct error *err, const char *action, const char *path)
{
    enum error_kind kind = errno == ENOENT                      ? ERR_NOT_FOUND
                           : errno == ENOSPC || errno == EDQUOT ? ERR_NO_ROOM
                                                                : ERR_UNAVAILABLE;
    return fail(err, kind, "cannot %s %s: %s", action, path, strerror(errno));
}

bool file_read_from(int fd, const char *name, size_t max_size, struct buf *contents,
                    struct error *err)
{
    for (;;) {
        char chunk[4096];
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got <= 0)
            return got == 0 || fail_on_file(err, "read", name);
        buf_add(contents, chunk, (size_t)got);
        if (contents->size > max_size)
            return fail(err, ERR_TOO_LARGE, "%s is longer than %zu bytes", name, max_size);
    }
}

bool file_read(const char *path, size_t max_size, struct buf *contents, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? fail_on_file(err, "read", path)
                  : file_read_from(fd, path, max_size, contents, err);
}

bool is_open_for_writing(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

bool are_one_output(int a, int b)
{
    struct stat first, second;
    return is_open_for_writing(a) && is_open_for_writing(b) && fstat(a, &first) == 0 &&
           fstat(b, &second) == 0 && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void sync_directory_of(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

bool make_directories(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *prefix = xasprintf("%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(prefix, mode) == 0)
            sync_directory_of(prefix);
        else if (errno != EEXIST)
            return fail_on_file(err, "make", prefix);
    }
    return true;
}
