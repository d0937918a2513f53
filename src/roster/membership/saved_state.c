#include "saved_state.h"

#include "base/json_out.h"
#include "base/log.h"
#include "base/text.h"
#include "runs/job/job_run.h"
#include "task/environment.h"

#define POD_KEY "pod"
#define JOB_UID_KEY "job_uid"
#define ENVIRONMENT_KEY "environment"
#define OUTCOME_KEY "outcome"
#define PREVIOUS_OUTCOME_KEY "previous_outcome"
#define ROSTER_KEY "roster"

static void *load(const struct membership *membership, const char *key, const MessageType *type,
                  struct arena *arena)
{
    const char *text = state_dir_metadata(membership->parts.state_dir, key);
    struct error ignored;
    return text ? own_json_parse(type, text, arena, &ignored) : NULL;
}

/* A `run` is new work by nature, so its own sidecar takes nothing up, and leaves nothing to be. */
static bool outlives_work(const struct membership *membership)
{
    return membership->parts.state_dir && !membership->parts.config->is_embedded;
}

/* Unless `keeps_unmarked`, state that names no owner is taken to be another's too. */
static void forget_if_anothers(struct membership *membership, const char *key, const char *own,
                               bool keeps_unmarked)
{
    struct state_dir *dir = membership->parts.state_dir;
    const char *last = state_dir_metadata(dir, key);
    if (!own || text_equal(own, last))
        return;
    bool is_anothers = last || !keeps_unmarked;
    if (is_anothers)
        state_dir_keep(dir, ROSTER_KEY, NULL);
    if (is_anothers && !membership->has_own_reports) {
        state_dir_keep(dir, ENVIRONMENT_KEY, NULL);
        state_dir_keep(dir, OUTCOME_KEY, NULL);
        state_dir_keep(dir, PREVIOUS_OUTCOME_KEY, NULL);
    }
    state_dir_keep(dir, key, own);
}

static void restore_environment(struct membership *membership)
{
    struct identity *identity = membership->parts.identity;
    const char *text = state_dir_metadata(membership->parts.state_dir, ENVIRONMENT_KEY);
    if (!text)
        return;
    struct error err;
    json_auto_t *env = environment_parse(text, strlen(text), &err);
    struct task *task = env ? identity_try(identity, env, &err) : NULL;
    if (task)
        identity_adopt(identity, env, task);
    else
        log_warn("the environment that was posted before no longer fits: %s", err.detail);
}

static const char *own_job(const struct membership *membership)
{
    struct error ignored;
    const struct task *task = identity_task(membership->parts.identity, &ignored);
    return job_run_id(task ? task->job : NULL);
}

static void restore_outcome(struct membership *membership, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    const Outcome *saved = load(membership, key, OUR_TYPE(outcome), &arena);
    const SavedRoster *roster = load(membership, ROSTER_KEY, OUR_TYPE(saved_roster), &arena);
    if (!saved)
        return;
    /* A state directory of format 1 names the job only in the roster. */
    const char *job = saved->job ? saved->job : roster ? job_run_id(roster->job) : NULL;
    if (job && !text_equal(job, own_job(membership)))
        return;
    if (saved->command)
        membership->workload.command = *saved->command;
    workload_end(&membership->workload,
                 &(struct outcome){EXIT_STATUS_OF(saved), saved->detail, saved->time_ns});
}

static bool is_chief_of_others(const struct membership *membership)
{
    struct placement placement;
    struct error ignored;
    bool is_chief = membership_find_placement(&placement, membership->parts.identity,
                                              membership->parts.config->chief, 0, &ignored) &&
                    !placement.rank && placement.expected > 1;
    placement_free(&placement);
    return is_chief;
}

void saved_state_restore(struct membership *membership)
{
    if (membership->has_restored || !state_dir_is_open(membership->parts.state_dir))
        return;
    membership->has_restored = true;
    const struct identity *identity = membership->parts.identity;
    struct error ignored;
    const struct task *task = identity_task(identity, &ignored);
    const char *pod = identity_variable(identity, "POD_UID");
    bool is_same_pod =
        pod && text_equal(pod, state_dir_metadata(membership->parts.state_dir, POD_KEY));
    forget_if_anothers(membership, POD_KEY, pod, true);
    forget_if_anothers(membership, JOB_UID_KEY, task ? task->job_uid : NULL, is_same_pod);
    if (!outlives_work(membership) || membership->has_own_reports)
        return;
    bool is_plain_server = task && !task->job && text_equal(task->launcher, "local");
    restore_environment(membership);
    restore_outcome(membership, PREVIOUS_OUTCOME_KEY);
    if (state_has_ended(membership->workload.state)) {
        workload_begin(&membership->workload);
        membership->workload.generation = 0;
    }
    restore_outcome(membership, OUTCOME_KEY);
    membership->is_dormant = is_plain_server && is_chief_of_others(membership);
}

void saved_state_restore_chief(const struct membership *membership, struct chief *chief)
{
    AUTO_ARENA struct arena arena = {0};
    const SavedRoster *saved = load(membership, ROSTER_KEY, OUR_TYPE(saved_roster), &arena);
    if (saved && outlives_work(membership))
        chief_restore(chief, saved, membership_now(membership));
}

bool saved_state_knows_more(const struct membership *membership, const struct chief *chief)
{
    AUTO_ARENA struct arena arena = {0};
    const SavedRoster *saved = load(membership, ROSTER_KEY, OUR_TYPE(saved_roster), &arena);
    return saved && outlives_work(membership) && saved->attempt >= chief->roster.attempt;
}

void saved_state_abort_orphan(struct membership *membership, const char *kept_id)
{
    AUTO_ARENA struct arena arena = {0};
    const SavedRoster *saved = load(membership, ROSTER_KEY, OUR_TYPE(saved_roster), &arena);
    if (!saved || text_equal(job_run_id(saved->job), kept_id))
        return;
    AUTO_BUF struct buf why = {0};
    buf_puts(&why,
             "Run aborted because its chief stopped without recording an outcome, and nothing "
             "was heard of the job in the ");
    buf_add_duration(&why, membership->parts.config->lost_after);
    buf_puts(&why, " (--lost-after) since its state directory was opened again.");
    struct store *store = membership->parts.store;
    WRITING_TO(store);
    struct error err;
    bool succeeded = !store->is_locked && job_run_abandon(store, job_run_id(saved->job),
                                                          buf_text(&why), clock_wall(), &err)
                         ? store_commit(store, QUOTA_RESERVE, &err)
                         : store_rollback(store);
    if (!succeeded)
        timer_start(&membership->orphan_check, membership->parts.config->lost_after);
}

void saved_state_set_environment(struct membership *membership, const json_t *env)
{
    struct state_dir *dir = membership->parts.state_dir;
    if (!dir)
        return;
    membership->has_own_reports = true;
    AUTO_BUF struct buf text = {0};
    json_out_value(&text, env);
    state_dir_keep(dir, ENVIRONMENT_KEY, outlives_work(membership) ? buf_text(&text) : NULL);
    /* The chief may not have heard of it yet. */
    const char *outcome = state_dir_metadata(dir, OUTCOME_KEY);
    if (outcome)
        state_dir_keep(dir, PREVIOUS_OUTCOME_KEY, outcome);
    state_dir_keep(dir, OUTCOME_KEY, NULL);
}

void saved_state_set_outcome(struct membership *membership)
{
    if (!outlives_work(membership))
        return;
    membership->has_own_reports = true;
    const struct workload *ended = &membership->workload;
    Command command = ended->command;
    Outcome outcome = ROLLCALL__V1__OUTCOME__INIT;
    /* Its `run` says so again, if it is still there. */
    command.may_restart = false;
    outcome.command = command.id ? &command : NULL;
    outcome.time_ns = ended->outcome.time_ns;
    SET_EXIT_STATUS(&outcome, ended->outcome.exit_status);
    SET_TEXT(&outcome, detail, ended->outcome.detail);
    SET_TEXT(&outcome, job, own_job(membership));
    AUTO_BUF struct buf text = {0};
    own_json_write(&text, &outcome);
    state_dir_keep(membership->parts.state_dir, OUTCOME_KEY, buf_text(&text));
}

void saved_state_set_roster(struct membership *membership, const struct chief *chief)
{
    if (!membership->parts.state_dir)
        return;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf text = {0};
    own_json_write(&text, chief_save(chief, &arena));
    store_set_metadata(membership->parts.store, ROSTER_KEY, buf_text(&text));
}
