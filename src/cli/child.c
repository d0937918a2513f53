#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, TAIL_BYTES = 3000, CHUNK_BYTES = 65536 };

void inheritance_save(struct inheritance *inheritance)
{
    sigprocmask(SIG_SETMASK, NULL, &inheritance->blocked);
    sigaction(SIGPIPE, NULL, &inheritance->on_pipe);
    sigaction(SIGXFSZ, NULL, &inheritance->on_file_size);
    getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
}

pid_t child_start(char *const *words, const struct inheritance *inheritance, int stderr_fd,
                  struct error *err)
{
    pid_t pid = fork();
    if (pid < 0)
        error_set(err, ERR_UNAVAILABLE, "cannot start %s: %s", words[0], strerror(errno));
    if (pid)
        return pid;

    if (stderr_fd >= 0)
        dup2(stderr_fd, STDERR_FILENO);
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGPIPE, &inheritance->on_pipe, NULL);
    sigaction(SIGXFSZ, &inheritance->on_file_size, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvp(words[0], words);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    tell("cannot run %s: %m", words[0]);
    _exit(status);
}

struct stderr_copy {
    pthread_t thread;
    int pipe_fd, stop_fd;
    char tail[TAIL_BYTES];
    size_t tail_size;
    bool was_cut;
};

static void keep_tail(struct stderr_copy *copy, const char *bytes, size_t size)
{
    size_t taken = size < TAIL_BYTES ? size : TAIL_BYTES;
    size_t kept = copy->tail_size < TAIL_BYTES - taken ? copy->tail_size : TAIL_BYTES - taken;
    copy->was_cut |= taken < size || kept < copy->tail_size;
    memmove(copy->tail, copy->tail + copy->tail_size - kept, kept);
    memcpy(copy->tail + kept, bytes + size - taken, taken);
    copy->tail_size = kept + taken;
}

/* A grandchild may keep the pipe open, so once told to stop it takes what is there and no more. */
static void *copy_until_stopped(void *context)
{
    struct stderr_copy *copy = context;
    char chunk[CHUNK_BYTES];
    for (bool is_last = false; !is_last;) {
        struct pollfd fds[] = {{copy->pipe_fd, POLLIN, 0}, {copy->stop_fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
        is_last = fds[1].revents;
        ssize_t size = read(copy->pipe_fd, chunk, sizeof chunk);
        if (size == 0)
            break;
        if (size > 0) {
            keep_tail(copy, chunk, (size_t)size);
            write_all(STDERR_FILENO, chunk, (size_t)size);
        }
    }
    return NULL;
}

static void free_copy(struct stderr_copy *copy)
{
    close_pointee(&copy->pipe_fd);
    close_pointee(&copy->stop_fd);
    free(copy);
}

struct stderr_copy *stderr_copy_start(int *write_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return NULL;
    struct stderr_copy *copy = xcalloc(1, sizeof *copy);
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

void stderr_copy_finish(struct stderr_copy *copy, struct buf *tail)
{
    eventfd_write(copy->stop_fd, 1);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_timedjoin_np(copy->thread, NULL, &deadline))
        return; /* nobody reads our standard error; the thread keeps its memory until we exit */

    const char *newline = copy->was_cut ? memchr(copy->tail, '\n', copy->tail_size - 1) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - copy->tail) : 0;
    buf_add_utf8(tail, copy->tail + start, copy->tail_size - start);
    free_copy(copy);
}
