#include "io/loop/worker.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"

struct task {
    void (*work)(void *job);
    void (*done)(void *job);
    void *job;
    STAILQ_ENTRY(task) link;
};

struct worker {
    pthread_t thread;
    bool has_thread;
    sem_t has_job;
    atomic_bool is_done;
    int done_event;
    struct event *on_done;

    STAILQ_HEAD(, task) waiting; /* the loop's alone */
    struct task *current;        /* NULL tells a woken thread to end */
};

static void do_job(struct worker *worker)
{
    worker->current->work(worker->current->job);
    worker->is_done = true;
    eventfd_write(worker->done_event, 1);
}

static void *serve(void *context)
{
    struct worker *worker = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->has_job)) == 0 && worker->current)
        do_job(worker);
    return NULL;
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

static void start_next(struct worker *worker)
{
    if (worker->current || STAILQ_EMPTY(&worker->waiting))
        return;
    worker->current = STAILQ_FIRST(&worker->waiting);
    STAILQ_REMOVE_HEAD(&worker->waiting, link);
    worker->has_thread = worker->has_thread || start_thread(worker);
    if (worker->has_thread)
        sem_post(&worker->has_job);
    else
        do_job(worker);
}

static bool collect(struct worker *worker)
{
    eventfd_read(worker->done_event, &(eventfd_t){0});
    if (!atomic_exchange(&worker->is_done, false))
        return false;
    AUTO_FREE struct task *task = worker->current;
    worker->current = NULL;
    start_next(worker);
    if (task->done)
        task->done(task->job);
    return true;
}

static void on_done_event(UNUSED evutil_socket_t fd, UNUSED short what, void *worker)
{
    collect(worker);
}

struct worker *worker_new(struct event_base *loop)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    STAILQ_INIT(&worker->waiting);
    sem_init(&worker->has_job, 0, 0);
    worker->done_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    worker->on_done =
        must(event_new(loop, worker->done_event, EV_READ | EV_PERSIST, on_done_event, worker));
    event_add(worker->on_done, NULL);
    return worker;
}

void worker_start(struct worker *worker, void (*work)(void *), void (*done)(void *), void *job)
{
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.work = work, .done = done, .job = job};
    STAILQ_INSERT_TAIL(&worker->waiting, task, link);
    start_next(worker);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->current;
}

bool worker_finish_one(struct worker *worker, uint64_t patience)
{
    for (uint64_t give_up_at = clock_steady() + patience, now;
         worker->current && (now = clock_steady()) < give_up_at;)
        if (poll(&(struct pollfd){worker->done_event, POLLIN, 0}, 1,
                 (int)((give_up_at - now) / MILLISECOND) + 1) == 1 &&
            collect(worker))
            return true;
    return !worker->current;
}

bool worker_finish(struct worker *worker, uint64_t patience)
{
    for (uint64_t give_up_at = clock_steady() + patience, now;
         worker->current && (now = clock_steady()) < give_up_at;)
        worker_finish_one(worker, give_up_at - now);
    return !worker->current;
}

bool worker_free(struct worker *worker)
{
    event_free(worker->on_done);
    if (worker->current)
        return false;
    sem_post(&worker->has_job);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    sem_destroy(&worker->has_job);
    close(worker->done_event);
    free(worker);
    return true;
}
