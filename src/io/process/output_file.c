#include "io/process/output_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "io/process/tree.h"

void output_file_open(struct output_file *file, enum capture capture, int stream)
{
    *file = (struct output_file){.reader = -1};
    int fd = STDOUT_FILENO + stream;
    struct stat status;
    if (!capture_takes(capture, stream) || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    file->reader = open(path, O_RDONLY | O_CLOEXEC);
    file->writers[0] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    file->writers[1] = are_streams_joined() ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
}

static off_t own_offset(const struct output_file *file)
{
    off_t first = lseek(file->writers[0], 0, SEEK_CUR),
          second = lseek(file->writers[1], 0, SEEK_CUR);
    return first > second ? first : second;
}

void output_file_skip_past(struct output_file *file)
{
    if (file->reader < 0)
        return;
    file->written_to = own_offset(file);
    bool appends = fcntl(file->writers[0], F_GETFL) & O_APPEND;
    file->position = appends ? lseek(file->reader, 0, SEEK_END) : file->written_to;
}

static void add_without_own_lines(struct buf *out, const char *at, const char *end)
{
    for (const char *own; (own = log_find_own_line(at, end));) {
        const char *newline = memchr(own, '\n', (size_t)(end - own));
        buf_add(out, at, (size_t)(own - at));
        at = newline ? newline + 1 : end;
    }
    buf_add(out, at, (size_t)(end - at));
}

void output_file_read(struct output_file *file, struct buf *out)
{
    enum { MOST_BYTES = OUTPUT_RING_BYTES / 2 };
    if (file->reader < 0)
        return;
    /* The command may have gone back, or the file may have been rotated. */
    off_t offset = own_offset(file);
    if (offset < file->written_to)
        file->position = offset > MOST_BYTES ? offset - MOST_BYTES : 0;
    file->written_to = offset;
    if (offset - file->position > MOST_BYTES) {
        file->position = offset - MOST_BYTES;
        buf_putc(out, '\n');
    }
    AUTO_FREE char *bytes = xmalloc(MOST_BYTES);
    ssize_t size = pread(file->reader, bytes, MOST_BYTES, file->position);
    if (size <= 0)
        return;
    file->position += size;
    /* This also shows a writer on another machine, which /proc cannot. */
    file->is_shared |= file->position > own_offset(file);
    add_without_own_lines(out, bytes, bytes + size);
}

void output_file_find_sharers(struct output_file *file, pid_t runner)
{
    struct stat status;
    if (file->reader >= 0 && !file->is_shared && fstat(file->reader, &status) == 0)
        file->is_shared = process_has_stranger_writing(runner, &status);
}
