/* Taking a place in the roster and leaving it. */
#include "internal.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "chief_client.h"
#include "chief_server.h"
#include "link_prober.h"
#include "runs/job/job_run.h"
#include "saved_state.h"

#define GOODBYE_TIME (500 * MILLISECOND)

uint64_t membership_now(const struct membership *membership)
{
    return membership->clock_offset + clock_steady();
}

uint64_t random_id(void)
{
    return random_number() >> 11 | 1;
}

bool membership_find_placement(struct placement *placement, const struct identity *identity,
                               const char *chief_flag, int own_port, struct error *err)
{
    *placement = (struct placement){0};
    if (chief_flag_is_none(chief_flag))
        return fail(err, ERR_NOT_FOUND, "there is no roster: --chief is none");
    const struct task *task = identity_task(identity, err);
    return (task && placement_find(placement, task, chief_flag, own_port, err)) ||
           fail_within(err, "there is no roster: ");
}

static bool find_own_placement(struct membership *membership, struct placement *placement)
{
    const struct membership_parts *parts = &membership->parts;
    struct error *why = &membership->why_none;
    if (!membership_find_placement(placement, parts->identity, parts->config->chief,
                                   parts->shared_port, why))
        return false;
    placement->is_embedded = parts->config->is_embedded;
    if (parts->why_unreachable && !placement->rank && placement->expected > 1)
        return fail(why, ERR_NOT_FOUND, "there is no roster: %s", parts->why_unreachable);
    if (membership->is_dormant)
        return fail(why, ERR_NOT_FOUND,
                    "there is no roster: nothing has been heard of the job in --state-dir");
    /* A sidecar goes on to report the refusal. Nobody would read that of a `run`. */
    return !placement->is_embedded || !placement_is_remote(placement) ||
           token_current(parts->token) || parts->token->is_derived ||
           fail(why, ERR_NOT_FOUND, NO_TOKEN_FOR_CHIEF);
}

static void leave_placement(struct membership *membership)
{
    membership->revision_base = membership_revision(membership) + 1;
    if (membership->server)
        chief_server_close(membership->server);
    if (membership->client)
        chief_client_close(membership->client);
    membership->server = NULL;
    membership->client = NULL;
}

/* A run that never had an attempt is as good as renamed, when its successor takes its place. */
static bool end_run(struct store *store, const char *id, const char *why)
{
    WRITING_TO(store);
    struct error ignored;
    struct run *run = store_get(store, id, &ignored);
    if (run && !run->parts[PART_ATTEMPT].count && !part_has_ended(run_part(run, PART_RUN)))
        store_remove(store, run);
    else if (!job_run_abandon(store, id, why, clock_wall(), &ignored))
        return store_rollback(store);
    return store_commit(store, QUOTA_RESERVE, &ignored);
}

static void end_run_left_behind(struct membership *membership, const struct placement *next)
{
    const char *id = membership_run_id(membership);
    bool is_kept_on = next->expected && !next->rank && text_equal(job_run_id(next->job), id);
    if (!membership->server || !chief_server_keeps_run(membership->server) || is_kept_on)
        return;
    AUTO_FREE char *why =
        xasprintf("Run aborted because its chief was given a new task, as %s \"%s\".",
                  next->rank ? "a member of" : "the job", job_run_id(next->job));
    if (!end_run(membership->parts.store, id, why))
        log_warn("cannot end the run \"%s\", whose chief was given a new task", id);
}

void membership_refresh(struct membership *membership)
{
    struct placement next;
    if (!find_own_placement(membership, &next))
        placement_free(&next);
    bool stays = (membership->server || membership->client) && next.expected &&
                 placement_equal(&next, &membership->placement);
    if (!stays) {
        end_run_left_behind(membership, &next);
        leave_placement(membership);
    }
    placement_free(&membership->placement);
    membership->placement = next;
    if (!stays && next.rank)
        membership->client = chief_client_open(membership);
    else if (!stays && next.expected)
        membership->server = chief_server_open(membership);
    if (membership->server) {
        struct error ignored;
        chief_take_names(chief_server_chief(membership->server), &membership->placement,
                         identity_task(membership->parts.identity, &ignored)->peers);
    }
    if (membership->run.is_attached && !membership->prober && placement_is_remote(&next))
        membership->prober = link_prober_new(membership);
    membership_pass_on_setups(membership);
    membership_announce(membership);
    hold_queue_review(&membership->check_ins);
    membership_on_change(membership);
}

void membership_wake(struct membership *membership)
{
    if (!membership->is_dormant)
        return;
    membership->is_dormant = false;
    membership_refresh(membership);
}

void membership_announce(struct membership *membership)
{
    struct error ignored;
    if (membership->server)
        chief_server_check_self_in(membership->server, &ignored);
    if (membership->client)
        chief_client_announce(membership->client);
}

static void finish_stopping(void *context)
{
    struct membership *membership = context;
    membership_conclude(membership);
    membership->on_stopped(membership->stop_context);
}

static void check_for_orphan(void *context)
{
    struct membership *membership = context;
    bool keeps_run = membership->server && chief_server_keeps_run(membership->server);
    saved_state_abort_orphan(membership, keeps_run ? membership_run_id(membership) : NULL);
}

struct membership *membership_new(const struct membership_parts *parts)
{
    struct membership *membership = xcalloc(1, sizeof *membership);
    membership->parts = *parts;
    membership->clock_offset = clock_wall() - clock_steady();
    hold_queue_init(&membership->check_ins, parts->loop);
    hold_queue_init(&membership->local_holds, parts->loop);
    membership->check_ins.is_unlimited = true; /* one for each rank */
    hold_queue_init(&membership->attachments, parts->loop);
    membership->attachments.is_unlimited = true;
    timer_init(&membership->stop_deadline, parts->loop, finish_stopping, membership);
    timer_init(&membership->orphan_check, parts->loop, check_for_orphan, membership);
    if (parts->state_dir)
        timer_start(&membership->orphan_check, parts->config->lost_after);
    workload_init(&membership->workload);
    saved_state_restore(membership);
    membership_refresh(membership);
    return membership;
}

void membership_restore(struct membership *membership)
{
    if (membership->has_restored)
        return;
    saved_state_restore(membership);
    if (membership->server &&
        saved_state_knows_more(membership, chief_server_chief(membership->server)))
        leave_placement(membership);
    timer_start(&membership->orphan_check, membership->parts.config->lost_after);
    membership_refresh(membership);
}

static bool may_stop(const struct membership *membership)
{
    /* A pod that is evicted signals its `run` too, which is about to say how its command ended. */
    if (membership->workload.state == MEMBER_LEFT && membership->attachment.connection &&
        !membership->parts.config->is_embedded)
        return false;
    if (membership->server)
        return chief_may_stop(chief_server_chief(membership->server));
    return membership_view(membership).chief_error || membership_is_settled(membership);
}

void membership_on_acknowledgement(struct membership *membership)
{
    hold_queue_review(&membership->local_holds);
    hold_queue_review(&membership->attachments);
    if (membership->run.on_change)
        membership->run.on_change(membership->run.context);
    if (membership->stop_deadline.due && may_stop(membership))
        timer_start(&membership->stop_deadline, 0);
}

void membership_on_change(struct membership *membership)
{
    membership->parts.on_change(membership->parts.context);
    membership_on_acknowledgement(membership);
}

static bool has_shared_world(const struct membership *membership)
{
    const Evidence *evidence = membership->workload.evidence.message;
    for (size_t i = 0; evidence && !evidence->is_own_world && i < evidence->n_processes; i++)
        if (evidence->processes[i]->has_joined || evidence->processes[i]->world_size)
            return true;
    return false;
}

void membership_stop(struct membership *membership, void (*done)(void *), void *context)
{
    membership->on_stopped = done;
    membership->stop_context = context;
    if (workload_leave(&membership->workload))
        membership_announce(membership);
    uint64_t patience = membership->server ? membership->parts.config->linger : GOODBYE_TIME;
    size_t present = membership->server
                         ? chief_server_chief(membership->server)->roster.counts[MEMBER_PRESENT]
                         : 0;
    /* A frozen member must not keep a failed chief from exiting for long. */
    if (membership->parts.config->is_embedded && membership->workload.state == MEMBER_FAILED &&
        patience > CHIEF_PATIENCE)
        patience = CHIEF_PATIENCE;
    if (membership->parts.config->lingers_only_for_its_world && !has_shared_world(membership) &&
        patience > CHIEF_PATIENCE)
        patience = CHIEF_PATIENCE;
    if (present)
        log_info("staying up to --linger for the %zu members that are still present", present);
    timer_start(&membership->stop_deadline, may_stop(membership) ? 0 : patience);
}

void membership_conclude(struct membership *membership)
{
    if (membership->server)
        chief_server_conclude(membership->server);
}

void membership_free(struct membership *membership)
{
    link_prober_free(membership->prober);
    leave_placement(membership);
    placement_free(&membership->placement);
    hold_queue_free(&membership->check_ins);
    hold_queue_free(&membership->local_holds);
    hold_queue_free(&membership->attachments);
    timer_free(&membership->stop_deadline);
    timer_free(&membership->orphan_check);
    membership_detach(membership);
    workload_free(&membership->workload);
    kept_set(&membership->own_verdict, NULL);
    free(membership);
}

bool membership_check_is_chief(struct membership *membership, struct error *err)
{
    membership_wake(membership);
    if (membership->client)
        return fail(err, ERR_CONFLICT, "this is rank %zu, and the chief is rank 0: set --chief",
                    membership->placement.rank);
    return membership->server ||
           fail(err, ERR_CONFLICT, "this is no chief, since %s", membership->why_none.detail);
}

bool membership_serve_check_in(struct membership *membership, struct http_request *request,
                               struct error *err)
{
    return membership_check_is_chief(membership, err) &&
           chief_server_serve(membership->server, request, err);
}

bool membership_hold_for_chief(struct membership *membership, struct http_request *request,
                               bool (*is_ready)(struct http_request *), struct error *err)
{
    return http_hold(request, &membership->local_holds, CHIEF_PATIENCE, is_ready, err);
}
