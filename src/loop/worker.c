#include "loop/worker.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

struct worker {
    pthread_t thread;
    bool has_thread, is_busy;
    sem_t has_job;
    atomic_bool is_done;
    int done_event;
    struct event *on_done;

    void (*work)(void *job); /* NULL tells the thread to end */
    void (*done)(void *job);
    void *job;
};

static void do_job(struct worker *worker)
{
    worker->work(worker->job);
    worker->is_done = true;
    eventfd_write(worker->done_event, 1);
}

static void *serve(void *context)
{
    struct worker *worker = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->has_job)) == 0 && worker->work)
        do_job(worker);
    return NULL;
}

static void collect(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct worker *worker = context;
    eventfd_read(worker->done_event, &(eventfd_t){0});
    if (!atomic_exchange(&worker->is_done, false))
        return;
    worker->is_busy = false;
    worker->done(worker->job);
}

struct worker *worker_new(struct event_base *loop)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    sem_init(&worker->has_job, 0, 0);
    worker->done_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    worker->on_done =
        must(event_new(loop, worker->done_event, EV_READ | EV_PERSIST, collect, worker));
    event_add(worker->on_done, NULL);
    return worker;
}

/* Signals are the loop's, so the thread takes none. */
static bool start_thread(struct worker *worker)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&worker->thread, NULL, serve, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void worker_start(struct worker *worker, void (*work)(void *), void (*done)(void *), void *job)
{
    worker->is_busy = true;
    worker->work = work;
    worker->done = done;
    worker->job = job;
    worker->has_thread = worker->has_thread || start_thread(worker);
    if (worker->has_thread)
        sem_post(&worker->has_job);
    else
        do_job(worker);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->is_busy;
}

bool worker_finish(struct worker *worker, uint64_t patience)
{
    for (uint64_t give_up_at = clock_steady() + patience, now;
         worker->is_busy && (now = clock_steady()) < give_up_at;)
        if (poll(&(struct pollfd){worker->done_event, POLLIN, 0}, 1,
                 (int)((give_up_at - now) / MILLISECOND) + 1) == 1)
            collect(worker->done_event, 0, worker);
    return !worker->is_busy;
}

bool worker_free(struct worker *worker)
{
    event_free(worker->on_done);
    if (worker->is_busy)
        return false;
    worker->work = NULL;
    sem_post(&worker->has_job);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    sem_destroy(&worker->has_job);
    close(worker->done_event);
    free(worker);
    return true;
}
