/* A thread for each stream does the copying, so that a reader of one cannot hold up the other. */
#include "copier.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "io/process/child.h"

struct stream {
    struct output_ring *ring;
    int destination, reader_event, runner_event, finish_event;
    bool leads_to_pipe;
    char *chunk;
    size_t chunk_size;
    pthread_t thread;
    sem_t flushed;
    atomic_bool has_survivors;

    pthread_mutex_t lock; /* for reading or closing `source`, and for all below */
    int source;
    bool is_finishing;
    struct buf rest; /* what the pipe held when the command ended */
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

static bool pass_on(const struct stream *stream, const char *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = next_piece(stream, bytes + done, size - done);
        if (!write_all(stream->destination, bytes + done, piece))
            return false;
    }
    return true;
}

static ssize_t take(struct stream *stream, char *bytes, size_t most)
{
    ssize_t size = read(stream->source, bytes, most);
    if (size > 0 && output_ring_write(stream->ring, bytes, (size_t)size))
        eventfd_write(stream->reader_event, 1);
    return size;
}

/* Returns false if the destination is a pipe that has lost its reader. */
static bool await_input(const struct stream *stream, int finish_event)
{
    struct pollfd fds[] = {{stream->leads_to_pipe ? stream->destination : -1, 0, 0},
                           {stream->source, POLLIN, 0},
                           {finish_event, POLLIN, 0}};
    poll(fds, COUNT_OF(fds), -1);
    return !(fds[0].revents & POLLERR);
}

/* Returns whether other processes may still write. */
static bool copy_for_command(struct stream *stream)
{
    while (await_input(stream, stream->finish_event)) {
        pthread_mutex_lock(&stream->lock);
        bool is_finishing = stream->is_finishing;
        ssize_t size = is_finishing ? 0 : take(stream, stream->chunk, stream->chunk_size);
        pthread_mutex_unlock(&stream->lock);
        struct pollfd source = {stream->source, POLLIN, 0};
        if (is_finishing)
            return pass_on(stream, stream->rest.data, stream->rest.size) &&
                   poll(&source, 1, 0) >= 0 && source.revents != POLLHUP;
        if (!size || (size > 0 && !pass_on(stream, stream->chunk, (size_t)size)))
            break;
    }
    return false;
}

static void *copy_stream(void *context)
{
    struct stream *stream = context;
    stream->has_survivors = copy_for_command(stream);
    sem_post(&stream->flushed);
    while (stream->has_survivors && await_input(stream, -1)) {
        ssize_t size = read(stream->source, stream->chunk, stream->chunk_size);
        if (!size || (size > 0 && !pass_on(stream, stream->chunk, (size_t)size)))
            break;
    }
    pthread_mutex_lock(&stream->lock);
    close(stream->source);
    stream->source = -1;
    pthread_mutex_unlock(&stream->lock);
    standard_stream_release(stream->destination);
    stream->ring->has_ended = true;
    eventfd_write(stream->runner_event, 1);
    return NULL;
}

static void start_stream(struct stream *stream)
{
    stream->leads_to_pipe = fcntl(stream->destination, F_GETPIPE_SZ) > 0;
    fcntl(stream->source, F_SETFL, O_NONBLOCK);
    /* Reading all that the pipe holds at once keeps each of the command's writes in one piece. */
    stream->chunk_size = (size_t)fcntl(stream->source, F_GETPIPE_SZ);
    stream->chunk = xmalloc(stream->chunk_size);
    sem_init(&stream->flushed, false, 0);
    if (pthread_create(&stream->thread, NULL, copy_stream, stream))
        _exit(EXIT_FAILURE);
}

static void take_rest(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    int queued = 0;
    if (stream->source >= 0 && ioctl(stream->source, FIONREAD, &queued) == 0 && queued > 0) {
        ssize_t size = take(stream, buf_extend(&stream->rest, (size_t)queued), (size_t)queued);
        stream->rest.size = size > 0 ? (size_t)size : 0;
    }
    stream->is_finishing = true;
    pthread_mutex_unlock(&stream->lock);
}

static void answer(int control)
{
    send(control, "", 1, MSG_NOSIGNAL);
}

void copier_main(const struct output_copy *copy, int control)
{
    setsid();
    prctl(PR_SET_NAME, COPIER_TITLE);
    const int *sources = copy->sources;
    const int kept[] = {control,
                        copy->reader_event,
                        copy->runner_event,
                        sources[STREAM_STDOUT],
                        sources[STREAM_STDERR],
                        sources[STREAM_STDOUT] < 0 ? -1 : STDOUT_FILENO,
                        sources[STREAM_STDERR] < 0 ? -1 : STDERR_FILENO};
    close_all_but(kept, COUNT_OF(kept));
    int finish_event = eventfd(0, 0);
    struct stream streams[STREAMS], *end = streams;
    for (int i = 0; i < STREAMS; i++) {
        if (sources[i] < 0)
            continue;
        *end = (struct stream){.ring = &copy->rings[i],
                               .source = sources[i],
                               .destination = STDOUT_FILENO + i,
                               .reader_event = copy->reader_event,
                               .runner_event = copy->runner_event,
                               .finish_event = finish_event,
                               .lock = PTHREAD_MUTEX_INITIALIZER};
        start_stream(end++);
    }
    answer(control);

    recv(control, &(char){0}, 1, 0);
    for (struct stream *stream = streams; stream < end; stream++)
        take_rest(stream);
    eventfd_write(finish_event, 1);
    answer(control);

    bool has_survivors = false;
    for (struct stream *stream = streams; stream < end; stream++) {
        sem_wait(&stream->flushed);
        has_survivors |= stream->has_survivors;
    }
    if (has_survivors) {
        answer(control);
        eventfd_write(copy->runner_event, 1);
    }
    for (struct stream *stream = streams; stream < end; stream++)
        pthread_join(stream->thread, NULL);
    _exit(EXIT_SUCCESS);
}
