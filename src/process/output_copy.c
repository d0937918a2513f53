#include "process/output_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "process/child.h"

struct stream {
    struct output_copy *copy;
    struct output_ring *ring;
    int source, command_end, destination; /* `source` is -1 if the stream is not copied */
    bool leads_to_pipe;
    char *chunk;
    size_t chunk_size;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_flushed;

    pthread_mutex_t lock; /* for reading or closing `source`, and for all below */
    bool is_finishing;
    struct buf rest; /* what the pipe held when the command ended */
};

struct output_copy {
    struct stream streams[STREAMS];
    int reader_event, flush_event, finish_event;
};

/*
 * Other processes may be writing lines to the same pipe, and theirs can split any write of more
 * than PIPE_BUF bytes. So a piece is the whole lines that fit in that, or else one longer line.
 */
static size_t next_piece(const struct stream *stream, const char *bytes, size_t size)
{
    if (!stream->leads_to_pipe || size <= PIPE_BUF)
        return size;
    const char *newline = memrchr(bytes, '\n', PIPE_BUF);
    if (!newline)
        newline = memchr(bytes, '\n', size);
    return newline ? (size_t)(newline + 1 - bytes) : size;
}

/* Returns false if nobody reads any more. A full disk loses the bytes, and must not kill the
 * command. */
static bool pass_on(const struct stream *stream, const char *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = next_piece(stream, bytes + done, size - done);
        if (!write_all(stream->destination, bytes + done, piece))
            return errno != EPIPE && errno != ECONNRESET;
    }
    return true;
}

static ssize_t take(struct stream *stream, char *bytes, size_t most)
{
    ssize_t size = read(stream->source, bytes, most);
    if (size > 0 && output_ring_write(stream->ring, bytes, (size_t)size))
        eventfd_write(stream->copy->reader_event, 1);
    return size;
}

/* Returns false if the destination is a pipe that has lost its reader. */
static bool await_input(const struct stream *stream, int finish_event, int timeout)
{
    struct pollfd fds[] = {{stream->leads_to_pipe ? stream->destination : -1, 0, 0},
                           {stream->source, POLLIN, 0},
                           {finish_event, POLLIN, 0}};
    poll(fds, COUNT_OF(fds), timeout);
    return !(fds[0].revents & POLLERR);
}

/* This runs after a fork among threads, so it makes only system calls. */
static void copy_for_survivors(const struct stream *stream)
{
    close_all_but(stream->source, stream->destination);
    while (await_input(stream, -1, -1)) {
        ssize_t size = read(stream->source, stream->chunk, stream->chunk_size);
        if (!size || (size > 0 && !pass_on(stream, stream->chunk, (size_t)size)))
            break;
    }
    _exit(EXIT_SUCCESS);
}

static void finish_stream(struct stream *stream)
{
    struct pollfd source = {stream->source, POLLIN, 0};
    if (pass_on(stream, stream->rest.data, stream->rest.size) && poll(&source, 1, 0) >= 0 &&
        source.revents != POLLHUP && fork() == 0)
        copy_for_survivors(stream);
}

static void close_source(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    close_pointee(&stream->source);
    stream->source = -1;
    pthread_mutex_unlock(&stream->lock);
    /* Our stderr stays, for what we have to say. */
    if (stream->destination == STDOUT_FILENO)
        standard_stream_release(STDOUT_FILENO);
    stream->is_flushed = true;
    eventfd_write(stream->copy->flush_event, 1);
}

static void *copy_stream(void *context)
{
    struct stream *stream = context;
    while (await_input(stream, stream->copy->finish_event, -1)) {
        pthread_mutex_lock(&stream->lock);
        bool is_finishing = stream->is_finishing;
        ssize_t size = is_finishing ? 0 : take(stream, stream->chunk, stream->chunk_size);
        pthread_mutex_unlock(&stream->lock);
        if (is_finishing)
            finish_stream(stream);
        if (!size || (size > 0 && !pass_on(stream, stream->chunk, (size_t)size)))
            break;
    }
    close_source(stream);
    return NULL;
}

static bool are_one_file(void)
{
    struct stat out, err;
    return is_open_for_writing(STDOUT_FILENO) && is_open_for_writing(STDERR_FILENO) &&
           fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static bool is_wanted(enum capture capture, int fd)
{
    return is_open_for_writing(fd) &&
           (capture == CAPTURE_ALL || (capture == CAPTURE_AUTO && !isatty(fd)) ||
            (capture == CAPTURE_STDERR && fd == STDERR_FILENO));
}

/* If anything here fails, the command simply keeps the stream to itself. */
static void open_stream(struct stream *stream)
{
    int ends[2];
    stream->leads_to_pipe = fcntl(stream->destination, F_GETPIPE_SZ) > 0;
    if (!await_input(stream, -1, 0) || pipe2(ends, O_CLOEXEC))
        return;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    /* Reading all that the pipe holds at once keeps each of the command's writes in one piece. */
    stream->chunk_size = (size_t)fcntl(ends[0], F_GETPIPE_SZ);
    stream->chunk = xmalloc(stream->chunk_size);
    stream->source = ends[0];
    stream->has_thread = pthread_create(&stream->thread, NULL, copy_stream, stream) == 0;
    if (stream->has_thread) {
        stream->command_end = ends[1];
        return;
    }
    close(ends[0]);
    close(ends[1]);
    stream->source = -1;
}

struct output_copy *output_copy_new(enum capture capture, struct output_ring rings[STREAMS],
                                    int reader_event, int flush_event, int command_ends[STREAMS])
{
    struct output_copy *copy = xcalloc(1, sizeof *copy);
    copy->reader_event = reader_event;
    copy->flush_event = flush_event;
    copy->finish_event = eventfd(0, EFD_CLOEXEC);
    bool shares_pipe = is_wanted(capture, STDERR_FILENO) && are_one_file() &&
                       (is_wanted(capture, STDOUT_FILENO) || !isatty(STDOUT_FILENO));
    for (int i = 0; i < STREAMS; i++) {
        struct stream *stream = &copy->streams[i];
        *stream = (struct stream){.copy = copy,
                                  .ring = &rings[i],
                                  .source = -1,
                                  .command_end = -1,
                                  .destination = STDOUT_FILENO + i,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
        if (copy->finish_event >= 0 && is_wanted(capture, stream->destination) &&
            !(shares_pipe && i == STREAM_STDOUT))
            open_stream(stream);
        command_ends[i] = stream->command_end;
    }
    if (shares_pipe)
        command_ends[STREAM_STDOUT] = command_ends[STREAM_STDERR];
    return copy;
}

void output_copy_start(struct output_copy *copy)
{
    for (int i = 0; i < STREAMS; i++)
        close_pointee(&copy->streams[i].command_end);
    if (!copy->streams[STREAM_STDOUT].has_thread)
        standard_stream_release(STDOUT_FILENO);
}

void output_copy_finish(struct output_copy *copy)
{
    for (struct stream *stream = copy->streams; stream < copy->streams + STREAMS; stream++) {
        pthread_mutex_lock(&stream->lock);
        int queued = 0;
        if (stream->source >= 0 && ioctl(stream->source, FIONREAD, &queued) == 0 && queued > 0) {
            ssize_t size = take(stream, buf_extend(&stream->rest, (size_t)queued), (size_t)queued);
            stream->rest.size = size > 0 ? (size_t)size : 0;
        }
        stream->is_finishing = true;
        pthread_mutex_unlock(&stream->lock);
    }
    eventfd_write(copy->finish_event, 1);
}

bool output_copy_is_flushed(const struct output_copy *copy)
{
    for (int i = 0; i < STREAMS; i++)
        if (copy->streams[i].has_thread && !copy->streams[i].is_flushed)
            return false;
    return true;
}

void output_copy_disown(const struct output_copy *copy)
{
    for (int i = 0; copy && i < STREAMS; i++)
        close_pointee(&copy->streams[i].source);
}

void output_copy_free(struct output_copy *copy)
{
    if (!copy || !output_copy_is_flushed(copy))
        return;
    for (struct stream *stream = copy->streams; stream < copy->streams + STREAMS; stream++) {
        if (stream->has_thread)
            pthread_join(stream->thread, NULL);
        buf_free(&stream->rest);
        free(stream->chunk);
    }
    close_pointee(&copy->finish_event);
    free(copy);
}
