#include "file_follower.h"

#include <stdlib.h>

#include "base/clock.h"
#include "io/loop/timer.h"
#include "io/loop/worker.h"

#define READ_INTERVAL (100 * MILLISECOND)
#define LONGEST_SEARCH_INTERVAL (30 * SECOND)
#define LAST_READ_TIME SECOND

struct file_follower {
    struct shared *shared;
    struct worker *worker;
    struct timer delay;
    bool is_shared, has_finished;
    void (*on_output)(void *context);
    void *context;

    /* The worker's, while it is busy, as are the files. */
    struct buf fresh[STREAMS];
    uint64_t began_at, search_at;
};

static void read_files(void *context)
{
    struct file_follower *follower = context;
    uint64_t now = clock_steady(), pause = now - follower->began_at + READ_INTERVAL;
    bool searches = now >= follower->search_at;
    if (searches)
        follower->search_at =
            now + (pause < LONGEST_SEARCH_INTERVAL ? pause : LONGEST_SEARCH_INTERVAL);
    for (int i = 0; i < STREAMS; i++) {
        output_file_read(&follower->shared->files[i], &follower->fresh[i]);
        if (searches)
            output_file_find_sharers(&follower->shared->files[i], follower->shared->runner_pid);
    }
}

static void on_read(void *context)
{
    struct file_follower *follower = context;
    bool has_output = false;
    for (int i = 0; i < STREAMS; i++) {
        struct buf *fresh = &follower->fresh[i];
        bool is_shared = follower->shared->files[i].is_shared;
        /* A stdout that others write to is left unread, so that it casts no doubt on stderr. */
        if (is_shared && i == STREAM_STDOUT && !follower->shared->rings[i].written)
            fresh->size = 0;
        else
            follower->is_shared |= is_shared;
        has_output |= fresh->size > 0;
        if (fresh->size)
            output_ring_write(&follower->shared->rings[i], fresh->data, fresh->size);
        fresh->size = 0;
    }
    if (follower->has_finished)
        return;
    timer_start(&follower->delay, READ_INTERVAL);
    if (has_output)
        follower->on_output(follower->context);
}

static void start_read(void *context)
{
    struct file_follower *follower = context;
    worker_start(follower->worker, read_files, on_read, follower);
}

struct file_follower *file_follower_new(struct event_base *loop, struct shared *shared,
                                        void (*on_output)(void *context), void *context)
{
    if (shared->files[STREAM_STDOUT].reader < 0 && shared->files[STREAM_STDERR].reader < 0)
        return NULL;
    struct file_follower *follower = xmalloc(sizeof *follower);
    *follower = (struct file_follower){.shared = shared,
                                       .worker = worker_new(loop),
                                       .on_output = on_output,
                                       .context = context,
                                       .began_at = clock_steady()};
    timer_init(&follower->delay, loop, start_read, follower);
    start_read(follower);
    return follower;
}

void file_follower_finish(struct file_follower *follower)
{
    if (!follower)
        return;
    follower->has_finished = true;
    timer_stop(&follower->delay);
    if (!worker_finish(follower->worker, LAST_READ_TIME))
        return;
    if (follower->shared->exit_code)
        follower->search_at = 0;
    start_read(follower);
    worker_finish(follower->worker, LAST_READ_TIME);
}

void file_follower_free(struct file_follower *follower)
{
    if (!follower)
        return;
    timer_free(&follower->delay);
    if (!worker_free(follower->worker))
        return;
    for (int i = 0; i < STREAMS; i++)
        buf_free(&follower->fresh[i]);
    free(follower);
}

bool file_follower_is_shared(const struct file_follower *follower)
{
    return follower && follower->is_shared;
}
