/* What the workload reports: that it begins or waits, how far it is, and how it ended. */
#include "chief_server.h"
#include "saved_state.h"
#include "task/environment.h"

bool membership_adopt_environment(struct membership *membership, const char *text, size_t size,
                                  bool must_be_stored, struct error *err)
{
    const struct membership_parts *parts = &membership->parts;
    json_auto_t *env = environment_parse(text, size, err);
    struct task *task = env ? identity_try(parts->identity, env, err) : NULL;
    if (!task)
        return false;
    if (must_be_stored && !state_dir_check_works(parts->state_dir, err)) {
        task_free(task);
        return false;
    }
    saved_state_set_environment(membership, env);
    identity_adopt(parts->identity, env, task);
    membership->is_dormant = false;
    return true;
}

bool membership_take_environment(struct membership *membership, const char *text, size_t size,
                                 struct error *err)
{
    if (!membership_adopt_environment(membership, text, size, true, err))
        return false;
    workload_begin(&membership->workload);
    membership_refresh(membership);
    return true;
}

uint64_t membership_begin_wait(struct membership *membership)
{
    membership_wake(membership);
    uint64_t starts = membership_starts(membership);
    /* Within `run`, the command that counts is the one that is about to attach. */
    if (!membership->parts.config->is_embedded &&
        workload_take_wait(&membership->workload, random_id()))
        membership_announce(membership);
    return starts;
}

bool membership_end_work(struct membership *membership, struct exit_status status,
                         const char *detail, struct error *err)
{
    struct workload *workload = &membership->workload;
    if (!workload_would_end(workload, status))
        return true;
    /* A refused `run` would be taken to have vanished, which is worse than a lost record. */
    if (!membership->run.is_attached && status.exit_code != NO_CODE &&
        !state_dir_check_works(membership->parts.state_dir, err))
        return false;
    workload_end(workload, &(struct outcome){status, (char *)detail, membership_now(membership)});
    saved_state_set_outcome(membership);
    membership_wake(membership);
    membership_announce(membership);
    return true;
}

/* As far as this member and its copy of the run can tell. */
static bool check_metric_names(const struct membership *membership, const ProgressReport *report,
                               struct arena *arena, struct error *err)
{
    const ProgressReport *known = membership->workload.progress.message;
    const ProgressReport *all = progress_merge(known, report, 0, arena);
    if (known && all->n_metrics == known->n_metrics)
        return true;
    const struct store *replica = membership_replica_store(membership);
    const struct run *run =
        store_find(replica ? replica : membership->parts.store, membership_run_id(membership));
    const struct part *part = run ? run_part(run, PART_PROGRESS) : NULL;
    const Progress *stored = part ? part_unpack(part, arena) : NULL;
    ProgressReport *names = progress_report_new(stored ? stored->n_metrics : 0, arena);
    for (size_t i = 0; stored && i < stored->n_metrics; i++)
        progress_add_metric(names, stored->metrics[i]->name, arena);
    return progress_check(progress_merge(names, all, 0, arena), err);
}

bool membership_report_progress(struct membership *membership, json_t *body, struct error *err)
{
    membership_wake(membership);
    AUTO_ARENA struct arena arena = {0};
    ProgressReport *report =
        membership_roster(membership, err) ? progress_read(body, &arena, err) : NULL;
    if (!report || !check_metric_names(membership, report, &arena, err))
        return false;
    if (!json_object_size(body))
        return true;
    workload_take_progress(&membership->workload, report, membership_now(membership));
    /* A member's can wait for its next check-in. A chief may have no live run to put it in. */
    return !membership->server || chief_server_check_self_in(membership->server, err) ||
           err->kind == ERR_NOT_FOUND || err->kind == ERR_CONFLICT;
}

bool membership_note_direct_progress(struct membership *membership, struct error *err)
{
    return !membership->server || chief_server_note_direct_progress(membership->server, err);
}

enum member_state membership_state(const struct membership *membership)
{
    return membership->workload.state;
}

int64_t membership_step(const struct membership *membership)
{
    const ProgressReport *progress = membership->workload.progress.message;
    return progress ? progress->step : -1;
}
