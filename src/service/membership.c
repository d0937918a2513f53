#include "membership.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "roster/chief.h"
#include "roster/mirror.h"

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

struct membership *membership_new(struct service *service)
{
    struct membership *membership = xcalloc(1, sizeof *membership);
    membership->service = service;
    membership->clock_offset = clock_wall() - clock_steady();
    hold_queue_init(&membership->check_ins, service->loop);
    hold_queue_init(&membership->local_holds, service->loop);
    membership->check_ins.is_unlimited = true; /* one for each rank */
    timer_init(&membership->stop_deadline, service->loop, finish_stopping, membership);
    work_restore(membership);
    return membership;
}

static void leave_seat(struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    membership->version_base += roster ? roster->revision : 0;
    if (membership->desk)
        desk_close(membership->desk);
    if (membership->link)
        link_close(membership->link);
    membership->desk = NULL;
    membership->link = NULL;
    free(membership->seat.job);
    membership->seat = (struct seat){0};
}

static bool seats_equal(const struct seat *a, const struct seat *b)
{
    return text_equal(a->job, b->job) && a->rank == b->rank && a->expected == b->expected &&
           (!a->rank ||
            (text_equal(a->chief.host, b->chief.host) && a->chief.port == b->chief.port));
}

void membership_refresh(struct membership *membership)
{
    struct service *service = membership->service;
    struct seat seat;
    bool has_seat =
        seat_find(&seat, &service->identity, service->shared_port, &membership->why_none);
    /* A sidecar goes on to report the refusal. Nobody would read that of a `run`. */
    if (has_seat && service->config->is_embedded && seat_is_remote(&seat) &&
        !token_current(&service->token))
        has_seat = fail(&membership->why_none, ERR_NOT_FOUND, NO_TOKEN_FOR_CHIEF);

    bool stays = has_seat && seats_equal(&seat, &membership->seat);
    if (!stays)
        leave_seat(membership);
    if (has_seat && !stays) {
        membership->seat = seat;
        membership->seat.job = xstrdup(seat.job);
        membership->instance = random_number() >> 11 | 1; /* exact in any JSON parser */
        if (seat.rank)
            membership->link = link_open(membership);
        else
            membership->desk = desk_open(membership);
    }
    membership_tell(membership);
    hold_queue_review(&membership->check_ins);
    membership_on_change(membership);
}

const struct roster *membership_roster(const struct membership *membership, struct error *err)
{
    if (membership->desk)
        return &desk_chief(membership->desk)->roster;
    if (membership->link)
        return &link_mirror(membership->link)->roster;
    *err = membership->why_none;
    return NULL;
}

uint64_t membership_starts(const struct membership *membership)
{
    if (membership->desk)
        return desk_chief(membership->desk)->claims[0].starts;
    return membership->link ? link_mirror(membership->link)->starts : 0;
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
    else if (membership->desk)
        buf_puts(why, chief_missing_text(desk_chief(membership->desk)));
    else if (link_error(membership->link))
        buf_puts(why, link_error(membership->link));
    else if (link_mirror(membership->link)->missing_text)
        buf_puts(why, link_mirror(membership->link)->missing_text);
    return false;
}

void membership_describe_failure(const struct membership *membership, struct buf *out)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    if (!roster || roster->first_failure.rank == NO_RANK)
        return;
    failure_describe(out, &roster->first_failure);
    AUTO_BUF struct buf doubt = {0};
    if (membership->desk)
        chief_describe_doubt(&doubt, desk_chief(membership->desk));
    else if (link_mirror(membership->link)->doubt)
        buf_puts(&doubt, link_mirror(membership->link)->doubt);
    if (doubt.size)
        buf_printf(out, "\n%s", buf_text(&doubt));
}

/* What a restart keeps and a replacement does not. The chief adds our address. */
static uint64_t place_of(const struct identity *identity)
{
    AUTO_BUF struct buf names = {0};
    const char *uid = identity_variable(identity, "POD_UID");
    buf_printf(&names, "%s %s", identity->task->host ? identity->task->host : "", uid ? uid : "");
    return text_hash(names.data, names.size) >> 11;
}

struct check_in membership_check_in(struct membership *membership)
{
    const struct service *service = membership->service;
    const struct task *task = service->identity.task;
    struct work *work = &membership->work;
    uint64_t now = membership_now(membership);
    json_t *progress = work->unsent_progress;
    work->unsent_progress = NULL;
    return (struct check_in){
        .job = membership->seat.job,
        .host = task->host,
        .expected = membership->seat.expected,
        .rank = membership->seat.rank,
        .node_rank = (int)task->node_rank,
        .local_rank = task->local_rank == UNKNOWN ? 0 : (int)task->local_rank,
        .pid = work->pid,
        .instance = membership->instance,
        .place = place_of(&service->identity),
        .sequence = ++membership->sequence,
        .life = work->life,
        .is_embedded = service->config->is_embedded,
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

void membership_tell(struct membership *membership)
{
    if (membership->desk)
        desk_check_self_in(membership->desk);
    if (membership->link)
        link_hurry(membership->link);
}

static bool may_stop(const struct membership *membership)
{
    /* A pod that is evicted signals its `run` too, which is about to say how its command ended. */
    if (membership->work.state == MEMBER_LEFT && membership->work.attachment.connection &&
        !membership->service->config->is_embedded)
        return false;
    if (membership->desk)
        return !desk_chief(membership->desk)->roster.counts[MEMBER_PRESENT];
    return !membership->link || link_error(membership->link) || link_is_settled(membership->link);
}

void membership_on_change(struct membership *membership)
{
    struct service *service = membership->service;
    hold_queue_review(&service->waits);
    hold_queue_review(&membership->local_holds);
    http_server_review_polls(service->server);
    if (membership->stop_deadline.due && may_stop(membership))
        timer_start(&membership->stop_deadline, 0);
}

void membership_stop(struct membership *membership, void (*done)(void *), void *context)
{
    membership->on_stopped = done;
    membership->stop_context = context;
    if (membership->work.state == MEMBER_PRESENT) {
        membership->work.state = MEMBER_LEFT;
        membership_tell(membership);
    }
    uint64_t patience = membership->desk ? membership->service->config->linger : GOODBYE_TIME;
    if (membership->desk && desk_chief(membership->desk)->roster.counts[MEMBER_PRESENT])
        log_info("staying up to --linger for the %zu members that are still present",
                 desk_chief(membership->desk)->roster.counts[MEMBER_PRESENT]);
    timer_start(&membership->stop_deadline, may_stop(membership) ? 0 : patience);
}

void membership_conclude(struct membership *membership)
{
    if (membership->desk)
        desk_conclude(membership->desk);
}

void membership_free(struct membership *membership)
{
    leave_seat(membership);
    hold_queue_free(&membership->check_ins);
    hold_queue_free(&membership->local_holds);
    timer_free(&membership->stop_deadline);
    json_decref(membership->work.unsent_progress);
    free(membership->work.detail);
    free(membership);
}
