/*
 * An import locks the store, waits for the staged commits, fills a fork on the thread, has the
 * fork's changes written, and then has the store adopt it. If any step fails, the fork is dropped.
 */
#include "runs/storage/transfer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "io/loop/worker.h"
#include "runs/fork.h"

#define LONGEST_TRANSFER (10 * MINUTE)

struct import_job {
    struct buf body;
    struct import import; /* its store is the fork */
    struct receipt receipt;
    bool succeeded;
    struct error err;
    import_callback *done;
    void *context;
};

struct transfers {
    struct store *store;
    struct state_dir *dir;
    struct worker *worker;
    struct import_job import;
    void (*on_change)(void *context);
    void *context;
};

struct fork_job {
    struct transfers *transfers;
    struct store *fork;

    /* Only an export has these. */
    export_renderer *render;
    struct buf bytes;
    void (*done)(void *context, struct buf *bytes);
    void *context;
};

static void use_and_free_fork(void *context)
{
    struct fork_job *job = context;
    if (job->render)
        job->render(&job->bytes, job->fork, clock_wall());
    fork_free(job->fork);
}

static void on_fork_freed(void *context)
{
    AUTO_FREE struct fork_job *job = context;
    struct transfers *transfers = job->transfers;
    fork_note_freed(transfers->store);
    if (job->done)
        job->done(job->context, &job->bytes);
    buf_free(&job->bytes);
    transfers->on_change(transfers->context);
}

/* The thread takes its jobs in order, so no earlier fork is still being read when this is freed. */
static void start_fork_job(struct fork_job job)
{
    worker_start(job.transfers->worker, use_and_free_fork, on_fork_freed,
                 memcpy(xmalloc(sizeof job), &job, sizeof job));
}

void transfers_export(struct transfers *transfers, const struct store *extra,
                      export_renderer *render, void (*done)(void *, struct buf *), void *context)
{
    struct store *fork = fork_new(transfers->store);
    if (extra)
        fork_overlay(fork, extra);
    start_fork_job((struct fork_job){transfers, fork, render, {0}, done, context});
}

static void end_import(struct transfers *transfers, const struct error *err)
{
    struct import_job *job = &transfers->import;
    struct store *fork = job->import.store;
    transfers->store->is_locked = false;
    if (!err)
        fork_adopt(transfers->store, fork);
    job->import.store = transfers->store;
    job->done(job->context, &job->import, err);
    buf_free(&job->body);
    import_free(&job->import);
    if (fork)
        start_fork_job((struct fork_job){.transfers = transfers, .fork = fork});
    transfers->on_change(transfers->context);
}

static void on_written(void *context)
{
    struct transfers *transfers = context;
    const struct receipt *receipt = &transfers->import.receipt;
    end_import(transfers, receipt->is_refused ? &receipt->problem : NULL);
}

static void fill_fork(void *context)
{
    struct import_job *job = &((struct transfers *)context)->import;
    struct import *import = &job->import;
    job->succeeded =
        import_any(import, job->body.data, job->body.size, &job->err) &&
        store_evict_to_fit(import->store, QUOTA_IMPORT, &import->evicted_runs, &job->err);
    buf_free(&job->body);
    if (!job->succeeded)
        return;
    import_reset_leases(import);
    fork_seal(import->store);
}

static void on_filled(void *context)
{
    struct transfers *transfers = context;
    struct import_job *job = &transfers->import;
    job->receipt.on_settled = on_written;
    if (job->succeeded && transfers->dir)
        state_dir_write_fork(transfers->dir, job->import.store, &job->receipt);
    else
        end_import(transfers, job->succeeded ? NULL : &job->err);
}

static void on_nothing_staged(void *context)
{
    struct transfers *transfers = context;
    struct import_job *job = &transfers->import;
    if (state_dir_problem(transfers->dir)) {
        end_import(transfers, state_dir_problem(transfers->dir));
        return;
    }
    job->import.store = fork_new(transfers->store);
    worker_start(transfers->worker, fill_fork, on_filled, transfers);
}

void transfers_import(struct transfers *transfers, struct buf *body, import_callback *done,
                      void *context)
{
    struct import_job *job = &transfers->import;
    *job = (struct import_job){.body = *body,
                               .import.now = clock_wall(),
                               .receipt = {.on_settled = on_nothing_staged, .context = transfers},
                               .done = done,
                               .context = context};
    *body = (struct buf){0};
    transfers->store->is_locked = true;
    if (!state_dir_await(transfers->dir, &job->receipt))
        on_nothing_staged(transfers);
}

struct transfers *transfers_new(struct event_base *loop, struct store *store, struct state_dir *dir,
                                void (*on_change)(void *), void *context)
{
    struct transfers *transfers = xmalloc(sizeof *transfers);
    *transfers = (struct transfers){store, dir, worker_new(loop), .on_change = on_change,
                                    .context = context};
    return transfers;
}

void transfers_finish(struct transfers *transfers)
{
    do {
        worker_finish(transfers->worker, LONGEST_TRANSFER);
        state_dir_flush(transfers->dir);
    } while (worker_is_busy(transfers->worker));
}

void transfers_free(struct transfers *transfers)
{
    worker_free(transfers->worker);
    free(transfers);
}
