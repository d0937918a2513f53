#include "roster/job_run.h"

#include "base/limits.h"
#include "runs/history.h"
#include "runs/lifecycle.h"

struct update {
    struct store *store;
    struct chief *chief;
    struct run *run;
    uint64_t now;
    struct arena arena;
    struct error *err;
};

const char *job_run_id(const char *job)
{
    return job ? job : "job";
}

static int wanted_status(struct chief *chief, bool is_last, struct buf *detail)
{
    const struct roster *roster = &chief->roster;
    if (roster->first_failure.rank != NO_RANK) {
        failure_describe(detail, &roster->first_failure);
        return is_last ? RUN_STATUS(ERRORED) : RUN_STATUS(RESTARTING);
    }
    if (chief->phase == PHASE_FINISHED)
        return RUN_STATUS(FINISHED);
    bool all_have_gone = !roster->counts[MEMBER_PRESENT] && !roster->counts[MEMBER_ABSENT];
    if (is_last || all_have_gone) {
        buf_puts(detail, all_have_gone ? "Run aborted: " : "Run aborted as the chief stopped: ");
        roster_describe(detail, roster, ~(1U << MEMBER_FINISHED), &chief->nodes);
        buf_putc(detail, '.');
        return RUN_STATUS(ABORTED);
    }
    if (chief->phase == PHASE_RUNNING)
        return RUN_STATUS(RUNNING);
    buf_printf(detail, "Waiting for the roster: %s.", chief_missing_text(chief));
    return RUN_STATUS(SCHEDULING);
}

/* A job that comes back takes up its ended run again, as Ray's does when fit() is called twice. */
static bool open_run(struct update *update, const char *id)
{
    const struct part *existing = update->run ? run_part(update->run, PART_RUN) : NULL;
    if (existing && !part_has_ended(existing))
        return true;
    RunRecord *record =
        existing ? part_unpack(existing, &update->arena) : message_new(RUN_TYPE, &update->arena);
    if (!existing) {
        record->id = record->name = (char *)id;
        record->start_time_ns = update->now;
    }
    record->status = RUN_STATUS(INITIALIZING);
    SET_TEXT(record, status_detail, NULL);
    SET_IF(record, end_time_ns, false, 0);
    if (!history_put_record(update->store, record, update->now, NULL, update->err))
        return false;
    update->run = store_find(update->store, id);
    return true;
}

static const struct part *last_attempt(const struct run *run)
{
    const struct part_list *attempts = &run->parts[PART_ATTEMPT];
    return attempts->count ? attempts->items[attempts->count - 1] : NULL;
}

static bool end_attempt(struct update *update, int status, const char *detail)
{
    const struct part *attempt = last_attempt(update->run);
    struct status_change change = {.status = status, .detail = detail};
    return !attempt || part_has_ended(attempt) ||
           attempt_change_status(update->store, update->run, attempt, &change, update->now,
                                 update->err);
}

/* A member that is found lost may turn out to have failed before the one that was blamed. */
static bool correct_blame(struct update *update, const char *detail)
{
    const struct part *attempt = last_attempt(update->run);
    if (!attempt || attempt->status != ATTEMPT_STATUS(ERRORED))
        return true;
    AttemptRecord *record = part_unpack(attempt, &update->arena);
    SET_TEXT(record, status_detail, detail);
    return history_put_record(update->store, record, update->now, NULL, update->err);
}

static Worker **list_workers(struct update *update, Resources *resources)
{
    const struct roster *roster = &update->chief->roster;
    Worker **workers = arena_array(&update->arena, roster->expected, sizeof *workers);
    for (size_t rank = 0; rank < roster->expected; rank++) {
        const struct rank_holder *holder = &update->chief->holders[rank];
        Worker *worker = workers[rank] = message_new(ATTEMPT_SUBTYPE(train_worker), &update->arena);
        worker->world_rank = (int32_t)rank;
        worker->node_rank = holder->node_rank;
        worker->local_rank = holder->local_rank;
        worker->pid = holder->pid;
        worker->node_ip = roster->members[rank].ip;
        worker->resources = resources;
    }
    return workers;
}

static bool begin_attempt(struct update *update)
{
    size_t count = update->chief->roster.expected;
    size_t number = update->run->parts[PART_ATTEMPT].count;
    if (!end_attempt(update, ATTEMPT_STATUS(ABORTED), "Replaced by a new attempt."))
        return false;
    /* Beyond these limits the run's status is still worth having. */
    if (count > MAX_WORKERS || number == MAX_ATTEMPTS)
        return true;

    struct attempt_plan plan = {.worker_count = count,
                                .resources_per_worker =
                                    message_new(ATTEMPT_SUBTYPE(train_resources), &update->arena)};
    do
        plan.id = arena_printf(&update->arena, "attempt-%zu", ++number);
    while (run_find_part(update->run, PART_ATTEMPT, plan.id));
    struct status_change running = {.status = ATTEMPT_STATUS(RUNNING),
                                    .workers = list_workers(update, plan.resources_per_worker),
                                    .worker_count = count};
    return attempt_create(update->store, update->run, &plan, update->now, update->err) &&
           attempt_change_status(update->store, update->run, last_attempt(update->run), &running,
                                 update->now, update->err);
}

/* Sidecars can complete the roster before a `run` has attached to each. */
static bool fill_in_pids(struct update *update, const struct part *attempt)
{
    const struct chief *chief = update->chief;
    AttemptRecord *record = part_unpack(attempt, &update->arena);
    for (size_t rank = 0; rank < record->n_workers && rank < chief->roster.expected; rank++)
        if (!record->workers[rank]->pid)
            record->workers[rank]->pid = chief->holders[rank].pid;
    return store_put(update->store, record, update->err);
}

static bool update_attempt(struct update *update, uint64_t recorded_attempt, const char *detail)
{
    const struct roster *roster = &update->chief->roster;
    bool is_recorded = roster->attempt == recorded_attempt;
    if (roster->first_failure.rank != NO_RANK)
        return end_attempt(update, ATTEMPT_STATUS(ERRORED), detail) &&
               (!roster->attempt || !is_recorded || correct_blame(update, detail));

    const struct part *attempt = last_attempt(update->run);
    if (is_recorded && attempt && !part_has_ended(attempt))
        return fill_in_pids(update, attempt);
    return !roster_is_complete(roster) || begin_attempt(update);
}

static bool update_status(struct update *update, int status, const char *detail)
{
    const struct part *current = run_part(update->run, PART_RUN);
    if (status == RUN_STATUS(SCHEDULING) && current->status == status) {
        /* Each arrival changes who is awaited, which is not worth an entry in the history. */
        RunRecord *record = part_unpack(current, &update->arena);
        SET_TEXT(record, status_detail, detail);
        return store_put(update->store, record, update->err);
    }
    struct status_change change = {.status = status, .gives_detail = true, .detail = detail};
    return run_change_status(update->store, update->run, &change, update->now, update->err);
}

bool job_run_update(struct store *store, struct chief *chief, uint64_t recorded_attempt,
                    bool is_last, uint64_t now, struct error *err)
{
    const char *id = job_run_id(chief->roster.job);
    struct update update = {store, chief, store_find(store, id), now, {0}, err};
    AUTO_BUF struct buf text = {0};
    int status = wanted_status(chief, is_last, &text);
    const char *detail = text.size ? buf_text(&text) : NULL;

    const struct part *record = update.run ? run_part(update.run, PART_RUN) : NULL;
    if (record && part_has_ended(record) && record->status == status)
        return true;
    bool succeeded = open_run(&update, id) && update_attempt(&update, recorded_attempt, detail) &&
                     update_status(&update, status, detail);
    arena_free(&update.arena);
    return succeeded;
}

bool job_run_report_progress(struct store *store, const struct roster *roster,
                             struct progress_report report, uint64_t now, struct error *err)
{
    const struct run *run = store_get(store, job_run_id(roster->job), err);
    report.slowest_rank = roster_slowest_rank(roster);
    if (report.slowest_rank != NO_RANK)
        report.slowest_step = roster->members[report.slowest_rank].step;
    return run && progress_apply(store, run, &report, now, err);
}
