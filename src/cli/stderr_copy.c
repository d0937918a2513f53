#include "stderr_copy.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { TAIL_BYTES = 3000, CHUNK_BYTES = 65536 /* what a pipe holds */ };

struct stderr_copy {
    pthread_t thread;
    int pipe_fd, stop_fd;

    pthread_mutex_t lock; /* for reading the pipe, and for all below */
    char tail[TAIL_BYTES];
    size_t tail_size;
    bool was_cut, is_stopped;
    char rest[CHUNK_BYTES]; /* read on stopping, for the thread to write last */
    ssize_t rest_size;
};

static ssize_t read_keeping_tail(struct stderr_copy *copy, char chunk[CHUNK_BYTES])
{
    ssize_t got = read(copy->pipe_fd, chunk, CHUNK_BYTES);
    size_t size = got > 0 ? (size_t)got : 0;
    size_t taken = size < TAIL_BYTES ? size : TAIL_BYTES;
    size_t kept = copy->tail_size < TAIL_BYTES - taken ? copy->tail_size : TAIL_BYTES - taken;
    copy->was_cut |= taken < size || kept < copy->tail_size;
    memmove(copy->tail, copy->tail + copy->tail_size - kept, kept);
    memcpy(copy->tail + kept, chunk + size - taken, taken);
    copy->tail_size = kept + taken;
    return got;
}

/* A grandchild may keep the pipe open, so its end is not waited for. */
static void *copy_until_stopped(void *context)
{
    struct stderr_copy *copy = context;
    char chunk[CHUNK_BYTES];
    for (bool is_last = false; !is_last;) {
        struct pollfd fds[] = {{copy->pipe_fd, POLLIN, 0}, {copy->stop_fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
        pthread_mutex_lock(&copy->lock);
        const char *bytes = copy->is_stopped ? copy->rest : chunk;
        ssize_t size = copy->is_stopped ? copy->rest_size : read_keeping_tail(copy, chunk);
        is_last = copy->is_stopped || size == 0;
        pthread_mutex_unlock(&copy->lock);
        if (size > 0)
            write_all(STDERR_FILENO, bytes, (size_t)size);
    }
    return NULL;
}

static void free_copy(struct stderr_copy *copy)
{
    close_pointee(&copy->pipe_fd);
    close_pointee(&copy->stop_fd);
    pthread_mutex_destroy(&copy->lock);
    free(copy);
}

struct stderr_copy *stderr_copy_start(int *write_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return NULL;
    struct stderr_copy *copy = xcalloc(1, sizeof *copy);
    pthread_mutex_init(&copy->lock, NULL);
    copy->pipe_fd = ends[0];
    copy->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (copy->stop_fd < 0 || fcntl(copy->pipe_fd, F_SETFL, O_NONBLOCK) ||
        pthread_create(&copy->thread, NULL, copy_until_stopped, copy)) {
        close(ends[1]);
        free_copy(copy);
        return NULL;
    }
    *write_fd = ends[1];
    return copy;
}

void stderr_copy_stop(struct stderr_copy *copy, struct buf *tail)
{
    pthread_mutex_lock(&copy->lock);
    copy->rest_size = read_keeping_tail(copy, copy->rest);
    copy->is_stopped = true;
    pthread_mutex_unlock(&copy->lock);
    eventfd_write(copy->stop_fd, 1);

    const char *newline = copy->was_cut ? memchr(copy->tail, '\n', copy->tail_size - 1) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - copy->tail) : 0;
    buf_add_utf8(tail, copy->tail + start, copy->tail_size - start);
}

void stderr_copy_finish(struct stderr_copy *copy, uint64_t deadline)
{
    uint64_t now = clock_steady();
    uint64_t until = clock_wall() + (deadline > now ? deadline - now : 0);
    struct timespec limit = {(time_t)(until / SECOND), (long)(until % SECOND)};
    /* If nobody reads our standard error, the thread keeps its memory until we exit. */
    if (pthread_timedjoin_np(copy->thread, NULL, &limit) == 0)
        free_copy(copy);
}
