#include "roster/workload.h"

#include <stdlib.h>

#include "base/text.h"

static const Command no_command = ROLLCALL__V1__COMMAND__INIT;
static const Grant no_grant = ROLLCALL__V1__GRANT__INIT;

void workload_init(struct workload *workload)
{
    *workload = (struct workload){.state = MEMBER_PRESENT,
                                  .command = no_command,
                                  .previous_command = no_command,
                                  .grant = no_grant};
}

void workload_free(struct workload *workload)
{
    kept_set(&workload->evidence, NULL);
    kept_set(&workload->progress, NULL);
    kept_set(&workload->setups, NULL);
    kept_set(&workload->probing, NULL);
    free(workload->outcome.detail);
    free(workload->previous_outcome.detail);
}

static void set_command(struct workload *workload, Command command)
{
    const ProgressReport *progress = workload->progress.message;
    if (command.id != workload->command.id) {
        kept_set(&workload->evidence, NULL);
        kept_set(&workload->progress, progress && progress->is_printed ? NULL : progress);
    }
    workload->command = command;
    workload->grant = no_grant;
    workload->grant.command = command.id;
    workload->grant.ticket = command.ticket;
}

void workload_begin(struct workload *workload)
{
    if (workload->state == MEMBER_LEFT)
        return;
    workload->generation++;
    if (workload->state == MEMBER_PRESENT)
        return;
    free(workload->previous_outcome.detail);
    workload->previous_command = workload->command;
    workload->previous_outcome = workload->outcome;
    workload->outcome = (struct outcome){0};
    workload->state = MEMBER_PRESENT;
    kept_set(&workload->progress, NULL);
    set_command(workload, no_command);
}

bool workload_take_command(struct workload *workload, const Command *command)
{
    Command *known = &workload->command;
    /* A command that was taken to have vanished shows, by being here, that it had not. */
    bool has_returned = command->id == known->id && workload->state == MEMBER_FAILED &&
                        workload->outcome.exit_status.exit_code == NO_CODE;
    if (command->id != known->id || has_returned) {
        workload_begin(workload);
        set_command(workload, *command);
        known->is_wait = false;
        return true;
    }
    bool has_changed_mind = known->may_restart != command->may_restart;
    known->may_restart = command->may_restart;
    if (state_has_ended(workload->state) ||
        (known->ticket == command->ticket && known->has_started == command->has_started))
        return has_changed_mind;
    known->ticket = command->ticket;
    known->has_started = command->has_started;
    return true;
}

bool workload_take_wait(struct workload *workload, uint64_t id)
{
    if (workload->command.id || workload->state != MEMBER_PRESENT)
        return false;
    Command wait = no_command;
    wait.id = id;
    wait.is_wait = true;
    set_command(workload, wait);
    return true;
}

bool workload_take_grant(struct workload *workload, const Grant *grant)
{
    Command *command = &workload->command;
    if (!grant || !command->id || grant->command != command->id || workload->grant.is_released ||
        (!grant->is_released && (!grant->ticket || grant->ticket == workload->grant.ticket)))
        return false;
    workload->grant = *grant;
    /* A wait, or a command that has ended, has no `run` to report that it started. */
    if (grant->is_released && (command->is_wait || state_has_ended(workload->state))) {
        command->ticket = grant->ticket;
        command->has_started = true;
    }
    return true;
}

bool workload_is_waiting(const struct workload *workload)
{
    const Command *command = &workload->command;
    return command->id && !command->is_wait && !command->has_started &&
           workload->state == MEMBER_PRESENT;
}

bool workload_would_end(const struct workload *workload, struct exit_status exit_status)
{
    return !state_has_ended(workload->state) ||
           workload->outcome.exit_status.exit_code != exit_status.exit_code;
}

void workload_end(struct workload *workload, const struct outcome *outcome)
{
    /* Another outcome means that the container has been run again. */
    if (state_has_ended(workload->state))
        workload_begin(workload);
    /* A short command's end can overtake word of its start. */
    if (workload->grant.is_released) {
        workload->command.ticket = workload->grant.ticket;
        workload->command.has_started = true;
    }
    workload->state = outcome->exit_status.exit_code ? MEMBER_FAILED : MEMBER_FINISHED;
    workload->outcome.exit_status = outcome->exit_status;
    workload->outcome.time_ns = outcome->time_ns;
    replace_text(&workload->outcome.detail,
                 outcome->detail ? utf8_tail(outcome->detail, MAX_DETAIL_BYTES) : NULL);
}

void workload_take_evidence(struct workload *workload, Evidence *evidence, uint64_t now)
{
    evidence->command = workload->command.id;
    evidence_trim(evidence, now);
    kept_set(&workload->evidence, evidence);
    workload->evidence_revision++;
}

void workload_take_progress(struct workload *workload, ProgressReport *progress, uint64_t now)
{
    const ProgressReport *known = workload->progress.message;
    if (progress->is_printed && known && (!known->is_printed || known->stamp == progress->stamp))
        return;
    AUTO_ARENA struct arena arena = {0};
    if (!progress->is_printed) {
        known = known && !known->is_printed ? known : NULL;
        progress->stamp = known && known->stamp >= now ? known->stamp + 1 : now;
        for (size_t i = 0; i < progress->n_metrics; i++)
            progress->metrics[i]->stamp = progress->stamp;
        progress = progress_merge(known, progress, 0, &arena);
    }
    kept_set(&workload->progress, progress);
    workload->progress_at = now;
}

struct workload_mark workload_mark_of(const struct workload *workload)
{
    const ProgressReport *progress = workload->progress.message;
    return (struct workload_mark){workload->command.id, workload->evidence_revision,
                                  workload->setups_revision,
                                  progress && !progress->is_printed ? progress->stamp : 0};
}

bool workload_leave(struct workload *workload)
{
    if (workload->state != MEMBER_PRESENT)
        return false;
    workload->state = MEMBER_LEFT;
    return true;
}

static uint64_t since(uint64_t time, uint64_t now)
{
    return now > time ? now - time : 0;
}

static Command *copy_of(const Command *command, struct arena *arena)
{
    return command->id ? memcpy(arena_alloc(arena, sizeof *command), command, sizeof *command)
                       : NULL;
}

static Outcome *message_of(const struct outcome *outcome, uint64_t now, struct arena *arena)
{
    Outcome *message = message_new(OUR_TYPE(outcome), arena);
    message->time_ns = since(outcome->time_ns, now);
    SET_EXIT_STATUS(message, outcome->exit_status);
    SET_TEXT(message, detail, outcome->detail);
    return message;
}

void workload_describe(const struct workload *workload, struct workload_mark known,
                       CheckIn *check_in, uint64_t now, struct arena *arena)
{
    Report *report = check_in->report = message_new(OUR_TYPE(report), arena);
    check_in->work_generation = workload->generation;
    check_in->state = (unsigned)workload->state;
    check_in->pid = workload->pid;
    report->command = copy_of(&workload->command, arena);
    if (state_has_ended(workload->state))
        report->outcome = message_of(&workload->outcome, now, arena);
    /* Once the barrier has let a command go, the chief has heard of the one before it. */
    if (workload->previous_command.id &&
        !(workload->command.has_started && workload->command.ticket)) {
        check_in->previous = message_of(&workload->previous_outcome, now, arena);
        check_in->previous->command = copy_of(&workload->previous_command, arena);
    }
    if (workload->evidence.message && workload->evidence_revision != known.evidence_revision) {
        report->evidence = message_copy(workload->evidence.message, arena);
        report->evidence->sent_ns = now;
    }
    if (workload->setups_revision != known.setups_revision)
        report->setups = workload->setups.message;
    if (workload->probing.message)
        check_in->probing = message_copy(workload->probing.message, arena);
    const ProgressReport *progress = workload->progress.message;
    if (progress) {
        report->progress =
            progress_merge(NULL, progress, progress->is_printed ? 0 : known.progress_stamp, arena);
        report->progress->ago_ns = since(workload->progress_at, now);
    }
}
