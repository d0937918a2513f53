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
    if (!membership->attachment.connection && status.exit_code != NO_CODE &&
        !state_dir_check_works(membership->parts.state_dir, err))
        return false;
    workload_end(workload, &(struct outcome){status, (char *)detail, membership_now(membership)});
    saved_state_set_outcome(membership);
    membership_wake(membership);
    membership_announce(membership);
    return true;
}

bool membership_take_evidence(struct membership *membership, json_t *body, bool is_urgent,
                              struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *evidence = protocol_read(OUR_TYPE(evidence), body, &arena, err);
    if (!evidence)
        return false;
    if (!workload_take_evidence(&membership->workload, evidence, membership_now(membership)))
        return fail(err, ERR_CONFLICT, "command: no such command is attached to this sidecar");
    /* Otherwise it goes with a member's next check-in. */
    if (is_urgent || membership->server)
        membership_announce(membership);
    return true;
}

bool membership_report_progress(struct membership *membership, json_t *body, struct error *err)
{
    membership_wake(membership);
    const struct store *replica = membership_replica_store(membership);
    const struct run *run =
        store_find(replica ? replica : membership->parts.store, membership_run_id(membership));
    struct progress_report report;
    if (!membership_roster(membership, err) ||
        !progress_queue_add(&membership->progress, body, run, &report, err))
        return false;
    if (!json_object_size(body))
        return true;
    struct workload *workload = &membership->workload;
    if (report.step >= 0 || !workload->progress_at)
        workload->step = report.step;
    workload->progress_at = membership_now(membership);
    /* A member's report can wait for its next check-in. A chief may have no live run to put it in.
     */
    return !membership->server || chief_server_check_self_in(membership->server, err) ||
           err->kind == ERR_NOT_FOUND || err->kind == ERR_CONFLICT;
}

bool membership_take_printed(struct membership *membership, json_t *body, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct workload *workload = &membership->workload;
    const PrintedProgress *printed = protocol_read(OUR_TYPE(printed_progress), body, &arena, err);
    if (!printed)
        return false;
    if (!printed->command || printed->command != workload->command.id)
        return fail(err, ERR_CONFLICT, "command: no such command is attached to this sidecar");
    if (!workload->printed_at || printed->stamp != workload->printed.stamp)
        workload->printed_at = membership_now(membership);
    workload->printed = *printed;
    /* Otherwise it goes with a member's next check-in. */
    if (membership->server)
        membership_announce(membership);
    return true;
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
    return membership->workload.progress_at ? membership->workload.step : -1;
}
