#include "internal.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "roster/chief.h"
#include "roster/job_run.h"
#include "roster/replica.h"

/* How long an answer waits for the chief before making do without it. */
#define CHIEF_PATIENCE (2 * SECOND)
#define GOODBYE_TIME (500 * MILLISECOND)

uint64_t membership_now(const struct membership *membership)
{
    return membership->clock_offset + clock_steady();
}

static void finish_stopping(void *context)
{
    struct membership *membership = context;
    membership_conclude(membership);
    membership->on_stopped(membership->stop_context);
}

struct membership *membership_new(const struct membership_parts *parts)
{
    struct membership *membership = xcalloc(1, sizeof *membership);
    membership->parts = *parts;
    membership->clock_offset = clock_wall() - clock_steady();
    hold_queue_init(&membership->check_ins, parts->loop);
    hold_queue_init(&membership->local_holds, parts->loop);
    membership->check_ins.is_unlimited = true; /* one for each rank */
    timer_init(&membership->stop_deadline, parts->loop, finish_stopping, membership);
    work_restore(membership);
    membership_refresh(membership);
    return membership;
}

static void leave_placement(struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    membership->version_base += roster ? roster->revision : 0;
    if (membership->server)
        chief_server_close(membership->server);
    if (membership->client)
        chief_client_close(membership->client);
    membership->server = NULL;
    membership->client = NULL;
    free(membership->placement.job);
    membership->placement = (struct placement){0};
}

static bool placements_equal(const struct placement *a, const struct placement *b)
{
    return text_equal(a->job, b->job) && a->rank == b->rank && a->expected == b->expected &&
           (!a->rank ||
            (text_equal(a->chief.host, b->chief.host) && a->chief.port == b->chief.port));
}

void membership_refresh(struct membership *membership)
{
    struct membership_parts *parts = &membership->parts;
    struct placement placement;
    bool is_placed = membership_find_placement(&placement, parts->identity, parts->config->chief,
                                               parts->shared_port, &membership->why_none);
    /* A sidecar goes on to report the refusal. Nobody would read that of a `run`. */
    if (is_placed && parts->config->is_embedded && placement_is_remote(&placement) &&
        !token_current(parts->token))
        is_placed = fail(&membership->why_none, ERR_NOT_FOUND, NO_TOKEN_FOR_CHIEF);

    bool stays = is_placed && placements_equal(&placement, &membership->placement);
    if (!stays)
        leave_placement(membership);
    if (is_placed && !stays) {
        membership->placement = placement;
        membership->placement.job = xstrdup(placement.job);
        membership->instance = random_number() >> 11 | 1; /* exact in any JSON parser */
        if (placement.rank)
            membership->client = chief_client_open(membership);
        else
            membership->server = chief_server_open(membership);
    }
    membership_announce(membership);
    hold_queue_review(&membership->check_ins);
    membership_on_change(membership);
}

const struct roster *membership_roster(const struct membership *membership, struct error *err)
{
    if (membership->server)
        return &chief_server_chief(membership->server)->roster;
    if (membership->client)
        return &chief_client_replica(membership->client)->roster;
    *err = membership->why_none;
    return NULL;
}

uint64_t membership_starts(const struct membership *membership)
{
    if (membership->server)
        return chief_server_chief(membership->server)->holders[0].starts;
    return membership->client ? chief_client_replica(membership->client)->starts : 0;
}

bool membership_is_complete(const struct membership *membership, struct buf *why)
{
    struct error err;
    const struct roster *roster = membership_roster(membership, &err);
    if (roster && roster_is_complete(roster))
        return true;
    if (!why)
        return false;
    if (!roster)
        buf_puts(why, err.detail);
    else if (membership->server)
        buf_puts(why, chief_missing_text(chief_server_chief(membership->server)));
    else if (chief_client_error(membership->client))
        buf_puts(why, chief_client_error(membership->client));
    else if (chief_client_replica(membership->client)->missing_text)
        buf_puts(why, chief_client_replica(membership->client)->missing_text);
    return false;
}

void membership_describe_failure(const struct membership *membership, struct buf *out)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    if (!roster || roster->first_failure.rank == NO_RANK)
        return;
    failure_describe(out, &roster->first_failure);
    AUTO_BUF struct buf caveat = {0};
    if (membership->server)
        chief_describe_caveat(&caveat, chief_server_chief(membership->server));
    else if (chief_client_replica(membership->client)->caveat)
        buf_puts(&caveat, chief_client_replica(membership->client)->caveat);
    if (caveat.size)
        buf_printf(out, "\n%s", buf_text(&caveat));
}

/* What a restart keeps and a replacement does not. The chief adds our address. */
static uint64_t pod_fingerprint(const struct identity *identity, const struct task *task)
{
    AUTO_BUF struct buf names = {0};
    const char *uid = identity_variable(identity, "POD_UID");
    buf_printf(&names, "%s %s", task->host ? task->host : "", uid ? uid : "");
    return text_hash(names.data, names.size) >> 11;
}

struct check_in membership_check_in(struct membership *membership)
{
    const struct membership_parts *parts = &membership->parts;
    const struct task *task = membership_task(membership);
    struct work *work = &membership->work;
    uint64_t now = membership_now(membership);
    json_t *progress = work->unsent_progress;
    work->unsent_progress = NULL;
    return (struct check_in){
        .job = membership->placement.job,
        .host = task->host,
        .expected = membership->placement.expected,
        .rank = membership->placement.rank,
        .node_rank = (int)task->node_rank,
        .local_rank = task->local_rank == UNKNOWN ? 0 : (int)task->local_rank,
        .pid = work->pid,
        .instance = membership->instance,
        .pod_fingerprint = pod_fingerprint(parts->identity, task),
        .sequence = ++membership->sequence,
        .work_generation = work->work_generation,
        .is_embedded = parts->config->is_embedded,
        .state = work->state,
        .exit_status = work->exit_status,
        .detail = work->detail,
        .ended_ago = now > work->ended_at ? now - work->ended_at : 0,
        .step = work->step,
        .has_progress = work->progress_at,
        .progress_ago = now - work->progress_at,
        .progress = progress,
        .first_failure.rank = NO_RANK,
    };
}

void membership_announce(struct membership *membership)
{
    if (membership->server)
        chief_server_check_self_in(membership->server);
    if (membership->client)
        chief_client_hurry(membership->client);
}

static bool may_stop(const struct membership *membership)
{
    /* A pod that is evicted signals its `run` too, which is about to say how its command ended. */
    if (membership->work.state == MEMBER_LEFT && membership->work.attachment.connection &&
        !membership->parts.config->is_embedded)
        return false;
    if (membership->server)
        return !chief_server_chief(membership->server)->roster.counts[MEMBER_PRESENT];
    return !membership->client || chief_client_error(membership->client) ||
           chief_client_is_settled(membership->client);
}

void membership_on_change(struct membership *membership)
{
    hold_queue_review(&membership->local_holds);
    membership->parts.on_change(membership->parts.context);
    if (membership->stop_deadline.due && may_stop(membership))
        timer_start(&membership->stop_deadline, 0);
}

void membership_stop(struct membership *membership, void (*done)(void *), void *context)
{
    membership->on_stopped = done;
    membership->stop_context = context;
    if (membership->work.state == MEMBER_PRESENT) {
        membership->work.state = MEMBER_LEFT;
        membership_announce(membership);
    }
    uint64_t patience = membership->server ? membership->parts.config->linger : GOODBYE_TIME;
    if (membership->server && chief_server_chief(membership->server)->roster.counts[MEMBER_PRESENT])
        log_info("staying up to --linger for the %zu members that are still present",
                 chief_server_chief(membership->server)->roster.counts[MEMBER_PRESENT]);
    timer_start(&membership->stop_deadline, may_stop(membership) ? 0 : patience);
}

void membership_conclude(struct membership *membership)
{
    if (membership->server)
        chief_server_conclude(membership->server);
}

void membership_free(struct membership *membership)
{
    leave_placement(membership);
    hold_queue_free(&membership->check_ins);
    hold_queue_free(&membership->local_holds);
    timer_free(&membership->stop_deadline);
    json_decref(membership->work.unsent_progress);
    free(membership->work.detail);
    free(membership);
}

bool membership_find_placement(struct placement *placement, const struct identity *identity,
                               const char *chief_flag, int own_port, struct error *err)
{
    if (chief_flag_is_none(chief_flag))
        return fail(err, ERR_NOT_FOUND, "there is no roster: --chief is none");
    const struct task *task = identity_task(identity, err);
    return (task && placement_find(placement, task, chief_flag, own_port, err)) ||
           fail_within(err, "there is no roster: ");
}

const struct task *membership_task(const struct membership *membership)
{
    struct error ignored;
    return identity_task(membership->parts.identity, &ignored);
}

const struct placement *membership_placement(const struct membership *membership)
{
    return &membership->placement;
}

uint64_t membership_revision(const struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    return roster ? membership->version_base + roster->revision : 0;
}

struct roster_view membership_view(const struct membership *membership)
{
    const struct chief_client *client = membership->client;
    return (struct roster_view){.chief_error = client ? chief_client_error(client) : NULL,
                                .has_every_row =
                                    !client || chief_client_replica(client)->has_every_row};
}

bool membership_watch_rows(struct membership *membership)
{
    return !membership->client || !chief_client_watch(membership->client);
}

bool membership_hold_for_chief(struct membership *membership, struct http_request *request,
                               bool (*is_ready)(struct http_request *), struct error *err)
{
    return http_hold(request, &membership->local_holds, CHIEF_PATIENCE, is_ready, err);
}

uint64_t membership_begin_wait(struct membership *membership)
{
    /* A `run` has been waiting, in effect, since its own sidecar started. */
    bool is_first_wait = membership->parts.config->is_embedded && !membership->has_passed_wait;
    return is_first_wait ? 0 : membership_starts(membership);
}

void membership_end_wait(struct membership *membership)
{
    membership->has_passed_wait = true;
}

const char *membership_run_id(const struct membership *membership)
{
    return job_run_id(membership->placement.job);
}

bool membership_is_settled(const struct membership *membership)
{
    return !membership->client || chief_client_is_settled(membership->client);
}
