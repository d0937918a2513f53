#include "run_recorder.h"

#include "base/log.h"
#include "runs/job/job_run.h"
#include "runs/origin.h"
#include "saved_state.h"

/* Small changes are gathered at least this long before the run is written. */
#define UPDATE_DELAY (100 * MILLISECOND)
#define RETRY_DELAY SECOND

static uint64_t update_delay(const struct run_recorder *recorder)
{
    uint64_t gathering = chief_gathering_time(recorder->chief);
    return gathering > UPDATE_DELAY ? gathering : UPDATE_DELAY;
}

bool run_recorder_keeps_run(const struct run_recorder *recorder)
{
    const struct chief *chief = recorder->chief;
    return !recorder->is_concluded && (chief->roster.expected > 1 || chief->holders[0].pid);
}

static bool store_progress(struct run_recorder *recorder, const ProgressReport *report,
                           struct error *err)
{
    struct store *store = recorder->membership->parts.store;
    return job_run_report_progress(store, &recorder->chief->roster, report, clock_wall(), err)
               ? store_commit(store, QUOTA_ORDINARY, err)
               : store_rollback(store);
}

bool run_recorder_drop_printed_total(struct run_recorder *recorder, struct error *err)
{
    if (!recorder->has_printed_total)
        return true;
    recorder->has_printed_total = false;
    struct store *store = recorder->membership->parts.store;
    const struct run *run = store_find(store, job_run_id(recorder->chief->roster.job));
    const struct part *part = run ? run_part(run, PART_PROGRESS) : NULL;
    if (!part)
        return true;
    AUTO_ARENA struct arena arena = {0};
    Progress *progress = part_unpack(part, &arena);
    SET_IF(progress, total_steps, false, 0);
    SET_IF(progress, percent, false, 0);
    SET_IF(progress, seconds_left, false, 0);
    return store_put(store, progress, err) || store_rollback(store);
}

static bool record_progress(struct run_recorder *recorder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    ProgressReport *report = steps_take_news(recorder->chief, &arena);
    if (!report)
        return true;
    bool has_printed_total = report->is_printed && report->total_steps >= 0;
    if (!has_printed_total && !run_recorder_drop_printed_total(recorder, err))
        return false;
    recorder->has_printed_total = has_printed_total;
    if (store_progress(recorder, report, err))
        return true;
    /* Members cannot see each other's metrics, which together may be too many. Steps count. */
    report->n_metrics = 0;
    return err->kind == ERR_TOO_LARGE && store_progress(recorder, report, err);
}

static void retry_later(struct run_recorder *recorder, const struct error *err)
{
    if (!recorder->has_warned)
        log_warn("cannot keep the run in step with the roster: %s", err->detail);
    recorder->has_warned = recorder->is_stale = true;
    timer_start_by(&recorder->delay, RETRY_DELAY);
}

static void on_settled(void *context)
{
    struct run_recorder *recorder = context;
    if (recorder->membership->recording.is_refused) {
        retry_later(recorder, &recorder->membership->recording.problem);
        return;
    }
    recorder->has_warned = false;
    /* Members are sent the run only now that readers may see it. */
    hold_queue_review(&recorder->membership->check_ins);
}

static void on_attempt_settled(void *context)
{
    struct run_recorder *recorder = context;
    if (recorder->attempt_receipt.is_refused)
        recorder->recorded_attempt = recorder->earlier_attempt;
}

static bool must_wait(const struct run_recorder *recorder)
{
    const struct membership_parts *parts = &recorder->membership->parts;
    bool has_next_attempt = recorder->chief->begun_attempt != recorder->recorded_attempt;
    return !state_dir_problem(parts->state_dir) &&
           (parts->store->is_locked || (has_next_attempt && recorder->attempt_receipt.is_pending));
}

/* A namespace that is no fit name is left out, since the run matters more. */
static void record_origin(const struct membership *membership)
{
    const struct membership_parts *parts = &membership->parts;
    struct error ignored;
    Origin origin = origin_for(parts->labelled, membership_run_id(membership),
                               identity_namespace(parts->identity));
    if (origin.n_labels || HAS(&origin, namespace_name))
        store_put(parts->store, &origin, &ignored);
}

static void record_run(struct run_recorder *recorder, bool is_last)
{
    if (!run_recorder_keeps_run(recorder))
        return;
    recorder->is_stale = must_wait(recorder);
    if (recorder->is_stale) {
        timer_start_by(&recorder->delay, update_delay(recorder));
        return;
    }
    struct membership *membership = recorder->membership;
    struct store *store = membership->parts.store;
    struct chief *chief = recorder->chief;
    WRITING_TO(store);
    struct error err;
    /* The next report makes up for one that could not be stored. */
    if (store_find(store, job_run_id(chief->roster.job)))
        record_progress(recorder, &err);
    bool succeeded =
        job_run_update(store, chief, recorder->recorded_attempt, is_last, clock_wall(), &err);
    record_origin(membership);
    saved_state_set_roster(membership, chief);
    if (!(succeeded ? store_commit(store, QUOTA_RESERVE, &err) : store_rollback(store))) {
        retry_later(recorder, &err);
        return;
    }
    if (recorder->recorded_attempt != chief->begun_attempt) {
        recorder->earlier_attempt = recorder->recorded_attempt;
        recorder->recorded_attempt = chief->begun_attempt;
        state_dir_await(membership->parts.state_dir, &recorder->attempt_receipt);
    }
    chief->gaps = (struct gaps){0};
    if (!state_dir_await(membership->parts.state_dir, &membership->recording))
        on_settled(recorder);
}

bool run_recorder_flush(struct run_recorder *recorder, struct error *err)
{
    if (recorder->is_stale)
        record_run(recorder, false);
    if (must_wait(recorder)) {
        timer_start_by(&recorder->delay, update_delay(recorder));
        return true;
    }
    WRITING_TO(recorder->membership->parts.store);
    return record_progress(recorder, err);
}

static void on_delay(void *recorder)
{
    struct error ignored;
    run_recorder_flush(recorder, &ignored);
}

void run_recorder_init(struct run_recorder *recorder, struct membership *membership,
                       struct chief *chief)
{
    *recorder = (struct run_recorder){
        .membership = membership,
        .chief = chief,
        .recorded_attempt = chief->begun_attempt,
        .attempt_receipt = {.on_settled = on_attempt_settled, .context = recorder}};
    membership->recording = (struct receipt){.on_settled = on_settled, .context = recorder};
    timer_init(&recorder->delay, membership->parts.loop, on_delay, recorder);
}

void run_recorder_free(struct run_recorder *recorder)
{
    receipt_cancel(&recorder->membership->recording);
    receipt_cancel(&recorder->attempt_receipt);
    timer_free(&recorder->delay);
}

void run_recorder_act(struct run_recorder *recorder, const struct chief_actions *actions)
{
    recorder->is_stale |= actions->record_soon;
    if (actions->record_now)
        record_run(recorder, false);
    bool has_progress = recorder->chief->steps.has_news;
    if (run_recorder_keeps_run(recorder) && (recorder->is_stale || has_progress))
        timer_start_by(&recorder->delay, update_delay(recorder));
}

void run_recorder_conclude(struct run_recorder *recorder)
{
    if (must_wait(recorder))
        state_dir_flush(recorder->membership->parts.state_dir);
    record_run(recorder, true);
    /* Where an import has the store, the sidecar concludes again once that has ended. */
    recorder->is_concluded = !recorder->membership->parts.store->is_locked;
}
