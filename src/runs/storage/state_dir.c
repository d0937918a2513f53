#include "runs/storage/state_dir.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/log.h"
#include "base/text.h"
#include "io/loop/worker.h"
#include "runs/fork.h"
#include "state_files.h"

#define RETRY_INTERVAL SECOND
#define INSPECTION_INTERVAL (100 * MILLISECOND)
/* A start waits this long for the metadata, which says who we are, and this long for the runs. */
#define OPENING_WAIT (2 * SECOND)
#define LOADING_WAIT (200 * MILLISECOND)

enum { HANG_SECONDS = 5, LOAD_HANG_SECONDS = 30 };

enum job_type { JOB_OPEN, JOB_LOAD, JOB_WRITE, JOB_REPAIR };

LIST_HEAD(receipts, receipt);

/* While a job is under way, the loop touches only its receipts. */
struct job {
    enum job_type type;
    struct state_files *files;
    const struct change *changes;
    size_t count;
    struct change *staged; /* a copy, since the store's own list may move */
    struct store *fork;
    json_t *metadata;
    struct receipts receipts;

    enum database_fault fault;
    struct error err;
    bool found_no_state;
};

struct state_dir {
    struct store *store;
    struct state_dir_callbacks callbacks;
    struct worker *worker;
    struct state_files files;
    struct job job;
    uint64_t job_began_at;
    bool is_starting, is_open, is_loaded, has_no_state;
    json_t *metadata, *unsaved;

    /* What follows is written with the next batch. */
    struct receipts waiting;
    const struct store *fork_to_write;
    bool wants_inspection;

    bool is_failing, is_hanging, was_lost, has_retried;
    struct error problem;
    struct timer next_job, hang;
    struct state_dir_counts counts;
};

void receipt_cancel(struct receipt *receipt)
{
    if (receipt->is_pending)
        LIST_REMOVE(receipt, link);
    receipt->is_pending = false;
}

static void settle(struct state_dir *dir, struct receipts *receipts, bool is_refused)
{
    for (struct receipt *receipt; (receipt = LIST_FIRST(receipts));) {
        receipt_cancel(receipt);
        receipt->is_refused = is_refused;
        if (is_refused)
            receipt->problem = dir->problem;
        dir->counts.refused_writes += is_refused;
        if (receipt->on_settled)
            receipt->on_settled(receipt->context);
    }
}

static void do_job(void *context)
{
    struct job *job = &((struct state_dir *)context)->job;
    struct state_files *files = job->files;
    if (job->type == JOB_OPEN)
        job->fault = state_files_open(files, job->metadata, &job->err);
    else if (job->type == JOB_LOAD)
        job->fault = state_files_load(files, job->fork, &job->err);
    else if (job->type == JOB_WRITE)
        job->fault = state_files_write(files, job->changes, job->count, job->metadata, &job->err);
    else
        job->fault = state_files_repair(files, job->fork, job->metadata, &job->err);
    job->found_no_state = job->type == JOB_OPEN && state_files_are_absent(files);
}

static bool has_batch(const struct state_dir *dir)
{
    return dir->store->staged_count || json_object_size(dir->unsaved) ||
           !LIST_EMPTY(&dir->waiting) || dir->wants_inspection;
}

static void take_batch(struct state_dir *dir)
{
    struct job *job = &dir->job;
    const struct store *source = dir->fork_to_write ? dir->fork_to_write : dir->store;
    job->changes = source->changes;
    job->count = source->staged_count;
    if (!dir->fork_to_write && job->count) {
        job->staged = xreallocarray(NULL, job->count, sizeof *job->staged);
        job->changes = memcpy(job->staged, source->changes, job->count * sizeof *job->staged);
    }
    job->metadata = dir->unsaved;
    dir->unsaved = must(json_object());
    dir->fork_to_write = NULL;
    dir->wants_inspection = false;
    for (struct receipt *receipt; (receipt = LIST_FIRST(&dir->waiting));) {
        LIST_REMOVE(receipt, link);
        LIST_INSERT_HEAD(&job->receipts, receipt, link);
    }
}

static void on_job_done(void *context);

static void start_job(void *context)
{
    struct state_dir *dir = context;
    enum job_type type = !dir->is_open     ? JOB_OPEN
                         : !dir->is_loaded ? JOB_LOAD
                         : dir->is_failing ? JOB_REPAIR
                                           : JOB_WRITE;
    if (worker_is_busy(dir->worker) || (type == JOB_WRITE && !has_batch(dir)))
        return;
    struct job *job = &dir->job;
    *job = (struct job){.type = type, .files = &dir->files};
    if (type == JOB_WRITE)
        take_batch(dir);
    else
        job->metadata = must(type == JOB_OPEN ? json_object() : json_copy(dir->metadata));
    if (type == JOB_LOAD || type == JOB_REPAIR)
        job->fork = fork_new(dir->store);
    dir->job_began_at = clock_steady();
    timer_start(&dir->hang, (type == JOB_LOAD ? LOAD_HANG_SECONDS : HANG_SECONDS) * SECOND);
    worker_start(dir->worker, do_job, on_job_done, dir);
}

/* Whatever else is staged in this turn of the loop joins the same batch. */
static void write_soon(struct state_dir *dir)
{
    if (!dir->is_failing && !dir->next_job.due && !worker_is_busy(dir->worker))
        timer_start(&dir->next_job, 0);
}

static void refuse_waiting(struct state_dir *dir, const struct error *problem, size_t kept)
{
    bool is_news = !state_dir_problem(dir);
    dir->problem = *problem;
    error_prefix(&dir->problem, "cannot write to --state-dir: ");
    if (dir->problem.kind != ERR_NO_ROOM)
        dir->problem.kind = ERR_UNAVAILABLE;
    /* At the start, the caller reports a directory that is not ours. */
    if (is_news && !(dir->is_starting && dir->job.fault == FAULT_FOREIGN))
        log_error("%s; writes are refused until that passes", dir->problem.detail);
    store_discard(dir->store, kept);
    dir->fork_to_write = NULL;
}

static void on_hang(void *context)
{
    struct state_dir *dir = context;
    struct error problem;
    error_set(&problem, ERR_UNAVAILABLE, "the disk has not answered for %ds",
              dir->job.type == JOB_LOAD ? LOAD_HANG_SECONDS : HANG_SECONDS);
    refuse_waiting(dir, &problem, dir->job.staged ? dir->job.count : 0);
    dir->is_hanging = true;
    settle(dir, &dir->waiting, true);
    dir->callbacks.on_change(dir->callbacks.context);
}

static void confirm_batch(struct state_dir *dir)
{
    const struct job *job = &dir->job;
    for (size_t i = 0; job->staged && i < job->count; i++)
        if (job->staged[i].type == CHANGE_METADATA)
            json_object_set_new(dir->metadata, job->staged[i].metadata_key,
                                json_text_or_null(job->staged[i].metadata_text));
    if (job->staged)
        store_confirm(dir->store, job->count);
}

static void take_success(struct state_dir *dir)
{
    struct job *job = &dir->job;
    if (state_dir_problem(dir))
        log_info("--state-dir can be written again");
    dir->is_failing = dir->is_hanging = false;
    if (job->type == JOB_OPEN) {
        json_object_update_missing(dir->metadata, job->metadata);
        dir->is_open = true;
    } else if (job->type == JOB_LOAD) {
        dir->is_loaded = true;
        dir->store->is_locked = false;
        fork_adopt(dir->store, job->fork);
    } else if (job->type == JOB_WRITE) {
        confirm_batch(dir);
    }
    dir->counts.rewrites += dir->was_lost;
    dir->was_lost = false;
    settle(dir, &job->receipts, false);
}

static void take_failure(struct state_dir *dir)
{
    struct job *job = &dir->job;
    if (job->type == JOB_WRITE)
        json_object_update_missing(dir->unsaved, job->metadata);
    /* The damaged file has been set aside, and its metadata may speak of runs that are lost. */
    if (job->type == JOB_LOAD && job->fault == FAULT_DAMAGED && !dir->has_retried) {
        const char *name;
        json_t *text;
        json_object_foreach (dir->metadata, name, text)
            if (text_after(name, LIMIT_PREFIX))
                json_object_set(dir->unsaved, name, text);
        json_object_clear(dir->metadata);
        json_object_update(dir->metadata, dir->unsaved);
        return;
    }
    refuse_waiting(dir, &job->err, 0);
    dir->is_failing = true;
    dir->is_hanging = false;
    dir->has_no_state = job->found_no_state;
    dir->was_lost |= job->fault == FAULT_DAMAGED && dir->is_loaded;
    settle(dir, &job->receipts, true);
    settle(dir, &dir->waiting, true);
}

static void on_job_done(void *context)
{
    struct state_dir *dir = context;
    struct job *job = &dir->job;
    bool is_recovery = !job->fault && (job->type != JOB_WRITE || dir->is_hanging);
    bool may_go_on = !job->fault || (job->fault == FAULT_DAMAGED && !dir->has_retried);
    timer_stop(&dir->hang);
    timer_stop(&dir->next_job);
    if (job->fault)
        take_failure(dir);
    else
        take_success(dir);
    dir->has_retried = job->fault;
    if (job->fork) {
        fork_free(job->fork);
        fork_note_freed(dir->store);
    }
    free(job->staged);
    json_decref(job->metadata);

    if (may_go_on)
        start_job(dir);
    else
        timer_start(&dir->next_job, RETRY_INTERVAL);
    if (is_recovery)
        dir->callbacks.on_recovery(dir->callbacks.context);
    dir->callbacks.on_change(dir->callbacks.context);
}

static bool take_commit(void *context, struct error *err)
{
    struct state_dir *dir = context;
    if (state_dir_problem(dir)) {
        dir->counts.refused_writes++;
        *err = dir->problem;
        return false;
    }
    write_soon(dir);
    return true;
}

struct state_dir *state_dir_open(struct event_base *loop, const char *path, struct store *store,
                                 struct state_dir_callbacks callbacks, struct error *err)
{
    struct state_dir *dir = xmalloc(sizeof *dir);
    *dir = (struct state_dir){.store = store,
                              .callbacks = callbacks,
                              .worker = worker_new(loop),
                              .metadata = must(json_object()),
                              .unsaved = must(json_object()),
                              .is_starting = true};
    state_files_init(&dir->files, path);
    timer_init(&dir->next_job, loop, start_job, dir);
    timer_init(&dir->hang, loop, on_hang, dir);
    store->journal = take_commit;
    store->journal_context = dir;
    store->is_locked = true;

    start_job(dir);
    if (worker_finish_one(dir->worker, OPENING_WAIT) && !dir->is_open &&
        dir->job.fault == FAULT_FOREIGN) {
        *err = dir->job.err;
        error_prefix(err, "--state-dir: ");
        state_dir_close(dir);
        return NULL;
    }
    dir->is_starting = false;
    worker_finish(dir->worker, LOADING_WAIT);
    return dir;
}

void state_dir_keep(struct state_dir *dir, const char *name, const char *text)
{
    json_object_set_new(dir->metadata, name, json_text_or_null(text));
    json_object_set_new(dir->unsaved, name, json_text_or_null(text));
    write_soon(dir);
}

static bool wait_for_next_batch(struct state_dir *dir, struct receipt *receipt)
{
    receipt_cancel(receipt);
    receipt->is_refused = state_dir_problem(dir);
    if (receipt->is_refused) {
        receipt->problem = dir->problem;
        return false;
    }
    receipt->is_pending = true;
    LIST_INSERT_HEAD(&dir->waiting, receipt, link);
    write_soon(dir);
    return true;
}

bool state_dir_await(struct state_dir *dir, struct receipt *receipt)
{
    bool is_writing = dir && worker_is_busy(dir->worker) && dir->job.type == JOB_WRITE &&
                      (dir->job.count || json_object_size(dir->job.metadata));
    if (dir && (is_writing || dir->store->staged_count || json_object_size(dir->unsaved)))
        return wait_for_next_batch(dir, receipt);
    receipt_cancel(receipt);
    receipt->is_refused = false;
    return false;
}

void state_dir_write_fork(struct state_dir *dir, const struct store *fork, struct receipt *receipt)
{
    if (wait_for_next_batch(dir, receipt))
        dir->fork_to_write = fork;
    else
        receipt->on_settled(receipt->context);
}

void state_dir_flush(struct state_dir *dir)
{
    if (dir && !dir->is_failing)
        start_job(dir);
    while (dir && worker_is_busy(dir->worker) && !dir->is_hanging) {
        uint64_t now = clock_steady();
        if (!worker_finish_one(dir->worker, dir->hang.due > now ? dir->hang.due - now : 0))
            on_hang(dir);
    }
}

static void close_files(void *files)
{
    state_files_close(files);
}

bool state_dir_close(struct state_dir *dir)
{
    if (!dir)
        return true;
    dir->wants_inspection = dir->is_loaded;
    state_dir_flush(dir);
    timer_free(&dir->next_job);
    timer_free(&dir->hang);
    if (!dir->is_hanging) {
        worker_start(dir->worker, close_files, NULL, &dir->files);
        worker_finish(dir->worker, HANG_SECONDS * SECOND);
    }
    if (!worker_free(dir->worker))
        return false;
    dir->store->journal = NULL;
    json_decref(dir->metadata);
    json_decref(dir->unsaved);
    free(dir);
    return true;
}

const char *state_dir_metadata(const struct state_dir *dir, const char *name)
{
    return dir ? json_string_value(json_object_get(dir->metadata, name)) : NULL;
}

bool state_dir_is_open(const struct state_dir *dir)
{
    return dir && dir->is_open;
}

const struct error *state_dir_problem(const struct state_dir *dir)
{
    return dir && (dir->is_failing || dir->is_hanging) ? &dir->problem : NULL;
}

bool state_dir_check_works(struct state_dir *dir, struct error *err)
{
    return !dir || !dir->is_failing || take_commit(dir, err);
}

bool state_dir_check_loaded(const struct state_dir *dir, struct error *err)
{
    return !dir || dir->is_loaded || (dir->is_failing && dir->has_no_state) ||
           fail(err, ERR_UNAVAILABLE, "the stored state is not loaded: %s",
                state_dir_problem(dir) ? dir->problem.detail : "it is still being read");
}

void state_dir_inspect(struct state_dir *dir)
{
    if (!dir || clock_steady() < dir->job_began_at + INSPECTION_INTERVAL)
        return;
    dir->wants_inspection = true;
    write_soon(dir);
}

struct state_dir_counts state_dir_counts(const struct state_dir *dir)
{
    struct state_dir_counts counts = dir->counts;
    counts.damaged_files = dir->files.damaged_count;
    return counts;
}
