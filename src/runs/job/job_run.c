#include "runs/job/job_run.h"

#include "base/limits.h"
#include "runs/history.h"
#include "runs/lifecycle.h"
#include "runs/timings.h"
#include "workers.h"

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

/* Some workers run until their operator removes them, so a chief cannot wait for them all. */
static bool has_finished_before_others(const struct chief *chief)
{
    const struct roster *roster = &chief->roster;
    size_t to_come = chief->holders[0].skips_barrier ? roster->counts[MEMBER_ABSENT] : 0;
    return chief->phase == PHASE_RUNNING && roster->members[0].state == MEMBER_FINISHED &&
           roster_count_here(roster) + to_come == roster->expected;
}

static bool was_stopped(const Diagnosis *diagnosis)
{
    return diagnosis->state == DIAGNOSIS_STATE(STOPPED);
}

static int attempt_status_after(const Diagnosis *diagnosis)
{
    return was_stopped(diagnosis) ? ATTEMPT_STATUS(ABORTED) : ATTEMPT_STATUS(ERRORED);
}

static const char *still_running(const void *context, size_t rank)
{
    const struct chief *chief = context;
    if (chief->holders[rank].traits >> TRAIT_DONE & 1)
        return NULL;
    return chief->roster.members[rank].state == MEMBER_ABSENT ? "not heard from" : "still running";
}

/* Every command exited with status 0, and the job had failed or been stopped all the same. */
static bool has_failed_unreported(const struct chief *chief)
{
    return chief->tally[TRAIT_DONE] == chief->roster.expected &&
           (chief_diagnosis(chief)->state == DIAGNOSIS_STATE(FAILED) ||
            (was_stopped(chief_diagnosis(chief)) && chief_diagnosis(chief)->cause));
}

static int wanted_status(struct chief *chief, bool is_last, struct buf *detail)
{
    const struct roster *roster = &chief->roster;
    if (roster->first_failure.rank != NO_RANK || has_failed_unreported(chief)) {
        buf_puts(detail, chief_diagnosis(chief)->summary);
        if (!is_last && !has_failed_unreported(chief))
            return RUN_STATUS(RESTARTING);
        return was_stopped(chief_diagnosis(chief)) ? RUN_STATUS(ABORTED) : RUN_STATUS(ERRORED);
    }
    if (chief->phase == PHASE_FINISHED ||
        (chief->holders[0].is_embedded && chief->tally[TRAIT_DONE] == roster->expected))
        return RUN_STATUS(FINISHED);
    if (is_last && has_finished_before_others(chief)) {
        buf_puts(detail, "The chief finished and stopped, with no failure known: ");
        roster_describe_by(detail, roster, still_running, chief, &chief->nodes);
        buf_putc(detail, '.');
        return RUN_STATUS(FINISHED);
    }
    bool all_have_gone = !roster->counts[MEMBER_PRESENT] && !roster->counts[MEMBER_ABSENT];
    if (is_last || all_have_gone) {
        buf_puts(detail, all_have_gone ? "Run aborted: " : "Run aborted as the chief stopped: ");
        roster_describe(detail, roster, ~(1U << MEMBER_FINISHED), &chief->nodes);
        buf_putc(detail, '.');
        return RUN_STATUS(ABORTED);
    }
    if (chief->phase == PHASE_RUNNING)
        return RUN_STATUS(RUNNING);
    buf_printf(detail, "Waiting for the roster: %s.", chief_barrier_text(chief));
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

/* Stores the last attempt with this status and detail, even if it had ended. */
static bool revise_attempt(struct update *update, int status, const char *detail)
{
    AttemptRecord *record = part_unpack(last_attempt(update->run), &update->arena);
    bool is_live = !status_is_final(PART_ATTEMPT, status);
    record->status = (unsigned)status;
    SET_TEXT(record, status_detail, detail);
    if (is_live)
        SET_IF(record, end_time_ns, false, 0);
    if (status != ATTEMPT_STATUS(PENDING))
        workers_revise(record, update->chief, &update->arena);
    for (size_t i = 0; i < record->n_workers; i++)
        SET(record->workers[i], status, is_live ? WORKER_STATUS(ALIVE) : WORKER_STATUS(DEAD));
    return history_put_record(update->store, record, update->now, NULL, update->err);
}

static char *next_attempt_id(struct update *update, uint64_t attempt)
{
    size_t number = update->run->parts[PART_ATTEMPT].count;
    /* A chief without a disk has no record of the attempts before it. */
    if (number < attempt)
        number = attempt - 1;
    char *id;
    do
        id = arena_printf(&update->arena, "attempt-%zu", ++number);
    while (run_find_part(update->run, PART_ATTEMPT, id));
    return id;
}

static bool begin_attempt(struct update *update)
{
    size_t count = update->chief->roster.expected;
    size_t number = update->run->parts[PART_ATTEMPT].count;
    /* Beyond these limits the run's status is still worth having. */
    if (count > MAX_WORKERS || number == MAX_ATTEMPTS)
        return true;

    struct attempt_plan plan = {.worker_count = count,
                                .resources_per_worker =
                                    message_new(ATTEMPT_SUBTYPE(train_resources), &update->arena)};
    plan.id = next_attempt_id(update, update->chief->begun_attempt);
    struct status_change running = {
        .status = ATTEMPT_STATUS(RUNNING),
        .workers = workers_of_members(update->chief, plan.resources_per_worker, &update->arena),
        .worker_count = count};
    return attempt_create(update->store, update->run, &plan, update->now, update->err) &&
           attempt_change_status(update->store, update->run, last_attempt(update->run), &running,
                                 update->now, update->err);
}

static bool put_diagnosis(struct update *update, const Diagnosis *diagnosis, const char *attempt_id)
{
    Diagnosis stored = *diagnosis;
    stored.run_id = update->run->id;
    stored.attempt_id = (char *)attempt_id;
    const Timing *timing = chief_timing(update->chief, diagnosis->attempt);
    if (timing && run_find_part(update->run, PART_ATTEMPT, attempt_id))
        stored.timing = message_copy(timing, &update->arena);
    run_continue_timing(update->run, &stored, &update->arena);
    return update->run->parts[PART_ATTEMPT].count >= MAX_ATTEMPTS ||
           store_put(update->store, &stored, update->err);
}

/* A failure at the barrier is kept under the attempt that would have begun. */
static bool update_diagnosis(struct update *update)
{
    const struct chief *chief = update->chief;
    const Diagnosis *diagnosis = chief_diagnosis(chief);
    const struct part *attempt = chief->begun_attempt ? last_attempt(update->run) : NULL;
    bool is_closed = chief->judging.is_closed;
    if (attempt &&
        (is_closed ? chief->verdicts.previous.message != NULL
                   : diagnosis->state != DIAGNOSIS_STATE(STARTING)) &&
        !put_diagnosis(update, is_closed ? chief->verdicts.previous.message : diagnosis,
                       attempt->key))
        return false;
    return (attempt && !is_closed) || chief->roster.first_failure.rank == NO_RANK ||
           put_diagnosis(update, diagnosis,
                         next_attempt_id(update, chief->roster.attempt + is_closed));
}

/* One check-in can end an attempt and begin the next, with no update between. */
static bool end_earlier_attempt(struct update *update, bool is_ours)
{
    struct buf *failure = &update->chief->last_failure;
    const Diagnosis *previous = update->chief->verdicts.previous.message;
    const struct part *attempt = last_attempt(update->run);
    if (is_ours && previous && attempt && !put_diagnosis(update, previous, attempt->key))
        return false;
    if (failure->size && previous && diagnosis_is_bad(previous))
        return end_attempt(update, attempt_status_after(previous), previous->summary);
    if (failure->size)
        return end_attempt(update, ATTEMPT_STATUS(ERRORED), buf_text(failure));
    return is_ours ? end_attempt(update, ATTEMPT_STATUS(FINISHED), NULL)
                   : end_attempt(update, ATTEMPT_STATUS(ABORTED), "Replaced by a new attempt.");
}

static bool update_attempt(struct update *update, uint64_t recorded_attempt, const char *detail)
{
    const struct chief *chief = update->chief;
    if (chief->begun_attempt != recorded_attempt &&
        (!end_earlier_attempt(update, recorded_attempt) || !begin_attempt(update)))
        return false;
    const struct part *attempt = last_attempt(update->run);
    bool is_ours = attempt && chief->begun_attempt && chief->roster.expected <= MAX_WORKERS &&
                   update->run->parts[PART_ATTEMPT].count < MAX_ATTEMPTS;
    bool is_gathering = chief->phase == PHASE_GATHERING;
    if (is_ours && is_gathering && chief->next_start == NEXT_ADOPTS)
        return revise_attempt(update, ATTEMPT_STATUS(PENDING), NULL);

    /* Silence alone ends no attempt, since the work may be going on. */
    bool has_failed = chief->roster.first_failure.rank != NO_RANK &&
                      (is_gathering || chief->roster.counts[MEMBER_FAILED]);
    /* The verdict may change as more evidence comes. */
    if (has_failed && is_ours && part_has_ended(attempt) && !chief->judging.is_closed)
        return revise_attempt(update, attempt_status_after(chief_diagnosis(chief)), detail);
    /* The last evidence may be the first to tell of the workers. */
    if (is_ours && !part_has_ended(attempt) &&
        (chief->phase == PHASE_FINISHED || (has_failed && !chief->judging.is_closed)) &&
        !revise_attempt(update, attempt->status, NULL))
        return false;
    if (has_failed || (is_ours && has_failed_unreported(chief)))
        return end_attempt(update, attempt_status_after(chief_diagnosis(chief)), detail);
    if (!is_ours)
        return true;
    return chief->phase == PHASE_RUNNING ? revise_attempt(update, ATTEMPT_STATUS(RUNNING), NULL)
                                         : end_attempt(update, ATTEMPT_STATUS(FINISHED), NULL);
}

static bool note_gaps(struct update *update)
{
    const struct gaps *gaps = &update->chief->gaps;
    if (!gaps->count)
        return true;
    const char *host = update->chief->roster.members[gaps->first_rank].host;
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "A gap in the record: rollcall on rank %zu", gaps->first_rank);
    if (host)
        buf_printf(&text, " (%s)", host);
    if (gaps->count > 1)
        buf_printf(&text, " and %zu more", gaps->count - 1);
    buf_puts(&text, " was silent or restarted");
    if (gaps->longest) {
        buf_puts(&text, ", for ");
        buf_add_duration(&text, gaps->longest);
    }
    buf_puts(&text, ". The attempt goes on.");
    return history_add_remark(update->store, update->run, buf_text(&text), update->now,
                              update->err);
}

static bool update_versions(struct update *update)
{
    RunRecord *record = part_unpack(run_part(update->run, PART_RUN), &update->arena);
    return !workers_revise_versions(record, update->chief, &update->arena) ||
           history_put_record(update->store, record, update->now, NULL, update->err);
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
    if (record && part_has_ended(record) && record->status == status &&
        chief->begun_attempt == recorded_attempt)
        return true;
    bool succeeded = open_run(&update, id) && update_versions(&update) &&
                     update_attempt(&update, recorded_attempt, detail) &&
                     update_status(&update, status, detail) && update_diagnosis(&update) &&
                     note_gaps(&update);
    arena_free(&update.arena);
    return succeeded;
}

bool job_run_abandon(struct store *store, const char *id, const char *why, uint64_t now,
                     struct error *err)
{
    struct run *run = store_find(store, id);
    const struct part *record = run ? run_part(run, PART_RUN) : NULL;
    return !record || part_has_ended(record) || run_abandon(store, run, why, now, err);
}

bool job_run_report_progress(struct store *store, const struct roster *roster,
                             const ProgressReport *report, uint64_t now, struct error *err)
{
    const struct run *run = store_get(store, job_run_id(roster->job), err);
    long last = roster_lowest_step_rank(roster);
    struct job_pace pace = {last == NO_RANK ? -1 : roster->members[last].step, roster->straggler};
    return run && progress_apply(store, run, report, pace, now, err);
}
