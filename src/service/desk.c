/*
 * The chief's side of check-ins. Each is applied at once, and its answer then held until there is
 * news or a heartbeat is due, so news reaches every member at once and quiet costs little.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/json_in.h"
#include "base/log.h"
#include "membership.h"
#include "roster/job_run.h"

/* Small changes are gathered for this long before the run is written. */
#define RUN_UPDATE_DELAY (100 * MILLISECOND)
#define RUN_RETRY_DELAY SECOND
#define HEARTBEAT_PER_MEMBER (2500 * UINT64_C(1000)) /* 400 check-ins a second in all */

struct line {
    struct connection_owner owner; /* first, so that it leads back here */
    struct desk *desk;
};

struct desk {
    struct membership *membership;
    struct chief chief;
    struct line *lines; /* by rank */
    struct timer expiry, run_update;
    uint64_t expiry_due, seen_headline, seen_state;

    uint64_t recorded_attempt, recorded_state;
    bool has_warned, is_concluded;

    /* The run's metrics are those of the lowest rank that reports any progress. */
    size_t lead_rank;
    json_t *lead_progress;
    bool has_new_progress;
};

struct chief *desk_chief(struct desk *desk)
{
    return &desk->chief;
}

/* A lone sidecar is no job until work is attached to it. */
static bool keeps_run(const struct desk *desk)
{
    return !desk->is_concluded && (desk->chief.roster.expected > 1 || desk->chief.claims[0].pid);
}

static void record_progress(struct desk *desk)
{
    if (!desk->has_new_progress)
        return;
    desk->has_new_progress = false;
    json_auto_t *body = desk->lead_progress ? desk->lead_progress : must(json_object());
    desk->lead_progress = NULL;

    struct store *store = &desk->membership->service->store;
    AUTO_ARENA struct arena arena = {0};
    struct progress_report report;
    struct error ignored; /* the next report makes up for one that could not be stored */
    bool succeeded =
        progress_read(body, &arena, &report, &ignored) &&
        job_run_report_progress(store, &desk->chief.roster, report, clock_wall(), &ignored);
    if (succeeded)
        store_commit(store, QUOTA_ORDINARY, &ignored);
    else
        store_rollback(store);
}

static void record_run(struct desk *desk, bool is_last)
{
    if (!keeps_run(desk))
        return;
    struct service *service = desk->membership->service;
    record_progress(desk);
    struct error err;
    bool succeeded = job_run_update(&service->store, &desk->chief, desk->recorded_attempt, is_last,
                                    clock_wall(), &err);
    if (service->state_dir) {
        AUTO_BUF struct buf metadata = {0};
        chief_save(&metadata, &desk->chief);
        store_set_metadata(&service->store, ROSTER_KEY, buf_text(&metadata));
    }
    succeeded = succeeded ? store_commit(&service->store, QUOTA_RESERVE, &err)
                          : store_rollback(&service->store);
    if (!succeeded && !desk->has_warned)
        log_warn("cannot keep the run in step with the roster: %s", err.detail);
    desk->has_warned = !succeeded;
    desk->recorded_state = succeeded ? desk->chief.state_revision : 0;
    if (succeeded)
        desk->recorded_attempt = desk->chief.roster.attempt;
    else
        timer_start_by(&desk->run_update, RUN_RETRY_DELAY);
}

static void update_run(void *context)
{
    struct desk *desk = context;
    if (desk->recorded_state != desk->chief.state_revision)
        record_run(desk, false);
    else
        record_progress(desk);
}

static void on_headline(void *context)
{
    struct desk *desk = context;
    const struct roster *roster = &desk->chief.roster;
    AUTO_BUF struct buf failure = {0};
    if (roster->first_failure.rank != NO_RANK) {
        failure_describe(&failure, &roster->first_failure);
        log_warn("first failure: %s", buf_text(&failure));
    } else if (roster->expected > 1) {
        log_info("all %zu members %s", roster->expected,
                 desk->chief.phase == PHASE_FINISHED ? "have finished" : "are here");
    }
    record_run(desk, false);
}

static void expire_by(struct desk *desk, uint64_t due)
{
    if (!due || (desk->expiry.due && desk->expiry_due <= due))
        return;
    uint64_t now = membership_now(desk->membership);
    desk->expiry_due = due;
    timer_start(&desk->expiry, due > now ? due - now : 0);
}

static void spread_changes(struct desk *desk)
{
    const struct chief *chief = &desk->chief;
    if (desk->seen_headline != chief->headline || desk->seen_state != chief->state_revision)
        hold_queue_review(&desk->membership->check_ins);
    desk->seen_headline = chief->headline;
    desk->seen_state = chief->state_revision;
    if (keeps_run(desk) &&
        (desk->has_new_progress || desk->recorded_state != chief->state_revision))
        timer_start_by(&desk->run_update, RUN_UPDATE_DELAY);
    membership_on_change(desk->membership);
}

/* It is never set far ahead, so that firing late tells of a chief that was itself stopped. */
static void on_expiry(void *context)
{
    struct desk *desk = context;
    uint64_t now = membership_now(desk->membership), step = desk->chief.lost_after / 3;
    if (now > desk->expiry_due + step)
        chief_forgive_silence(&desk->chief, now);
    uint64_t next = chief_expire(&desk->chief, now);
    expire_by(desk, next < now + step ? next : now + step);
    spread_changes(desk);
}

static void on_line_closed(struct connection_owner *owner, bool hung_up)
{
    struct line *line = (struct line *)owner;
    struct desk *desk = line->desk;
    uint64_t now = membership_now(desk->membership);
    chief_note_drop(&desk->chief, (size_t)(line - desk->lines), hung_up, now);
    expire_by(desk, now + VANISH_GRACE);
}

static bool take_check_in(struct desk *desk, const struct check_in *check_in, const char *ip,
                          struct error *err)
{
    struct chief *chief = &desk->chief;
    uint64_t now = membership_now(desk->membership), revision = chief->roster.revision;
    /* Progress is noted first: this same check-in may end the run. */
    if (check_in->progress && chief_admits(chief, check_in, ip, err)) {
        desk->has_new_progress = true;
        if (check_in->rank <= desk->lead_rank ||
            chief->roster.members[desk->lead_rank].state != MEMBER_PRESENT) {
            desk->lead_rank = check_in->rank;
            progress_bodies_merge(&desk->lead_progress, check_in->progress);
        }
    }
    if (!chief_check_in(chief, check_in, ip, now, err))
        return false;
    if (check_in->rank)
        expire_by(desk, now + chief->lost_after / 3);
    if (chief->roster.revision != revision)
        spread_changes(desk);
    return true;
}

void desk_check_self_in(struct desk *desk)
{
    struct check_in check_in = membership_check_in(desk->membership);
    desk->chief.nodes = desk->membership->service->identity.task->peers;
    struct error ignored;
    take_check_in(desk, &check_in, "127.0.0.1", &ignored);
    json_decref(check_in.progress);
    update_run(desk);
}

struct desk *desk_open(struct membership *membership)
{
    const struct service *service = membership->service;
    const struct seat *seat = &membership->seat;
    struct desk *desk = xcalloc(1, sizeof *desk);
    desk->membership = membership;
    desk->lines = xcalloc(seat->expected, sizeof *desk->lines);
    desk->lead_rank = seat->expected - 1;
    timer_init(&desk->expiry, service->loop, on_expiry, desk);
    timer_init(&desk->run_update, service->loop, update_run, desk);
    chief_init(&desk->chief, seat->job, seat->expected, membership->instance,
               service->config->lost_after);
    desk->chief.on_headline = on_headline;
    desk->chief.context = desk;
    http_server_expect_owners(service->server, seat->expected);

    const char *metadata = state_dir_metadata(service->state_dir, ROSTER_KEY);
    if (metadata && !service->config->is_embedded) {
        struct error ignored;
        json_auto_t *saved = json_in_parse(metadata, strlen(metadata), &ignored);
        chief_restore(&desk->chief, saved, membership_now(membership));
        desk->recorded_attempt = desk->chief.roster.attempt;
        expire_by(desk, membership_now(membership));
    }
    return desk;
}

void desk_conclude(struct desk *desk)
{
    chief_conclude(&desk->chief);
    record_run(desk, true);
    desk->is_concluded = true;
}

void desk_close(struct desk *desk)
{
    for (size_t rank = 0; rank < desk->chief.roster.expected; rank++)
        http_disown_connection(&desk->lines[rank].owner);
    timer_free(&desk->expiry);
    timer_free(&desk->run_update);
    json_decref(desk->lead_progress);
    chief_free(&desk->chief);
    free(desk->lines);
    free(desk);
}

static bool has_news(struct http_request *request)
{
    struct desk *desk = service_of(request)->membership->desk;
    const struct check_in *check_in = request->state;
    return !desk || chief_has_news(&desk->chief, check_in) ||
           desk->lines[check_in->rank].owner.connection != request->connection;
}

/* Members know the chief by the address that they reached it on. */
static void learn_own_address(struct desk *desk, const struct http_request *request)
{
    struct member *self = &desk->chief.roster.members[0];
    if (!host_is_loopback(self->ip) || host_is_loopback(http_peer_address(request)))
        return;
    http_local_address(request, self->ip);
    self->revision = ++desk->chief.roster.revision;
}

/* Keeps, for the time of the hold, only what the answer depends on. */
static bool receive(struct desk *desk, struct http_request *request, struct error *err)
{
    json_auto_t *body = body_object(request, err);
    struct check_in got;
    if (!body || !check_in_from_json(body, &got, err))
        return false;
    if (!got.rank)
        return fail(err, ERR_CONFLICT, "rank: 0 is the chief itself");
    if (got.progress && !json_is_object(got.progress))
        return json_in_mismatch("progress", "an object", got.progress, err);
    if (got.rank >= desk->chief.roster.expected)
        got.progress = NULL; /* it is about to be refused */
    learn_own_address(desk, request);
    if (!take_check_in(desk, &got, http_peer_address(request), err))
        return false;

    struct line *line = &desk->lines[got.rank];
    line->desk = desk;
    line->owner.on_close = on_line_closed;
    if (got.hold || !line->owner.connection)
        http_own_connection(request, &line->owner);
    struct check_in *kept = request->state = arena_alloc(&request->arena, sizeof got);
    *kept = (struct check_in){.rank = got.rank,
                              .state = got.state,
                              .chief_instance = got.chief_instance,
                              .headline = got.headline,
                              .is_watching = got.is_watching,
                              .rows_revision = got.rows_revision,
                              .hold = got.hold};
    return true;
}

static uint64_t heartbeat(const struct chief *chief, uint64_t most)
{
    uint64_t interval = chief->roster.expected * HEARTBEAT_PER_MEMBER;
    if (interval < SECOND)
        interval = SECOND;
    if (most > chief->lost_after / 3)
        most = chief->lost_after / 3;
    return interval < most ? interval : most;
}

bool post_check_in(struct http_request *request, struct error *err)
{
    struct membership *membership = service_of(request)->membership;
    struct desk *desk = membership->desk;
    if (membership->link)
        return fail(err, ERR_CONFLICT, "this is rank %zu, and the chief is rank 0: set --chief",
                    membership->seat.rank);
    if (!desk)
        return fail(err, ERR_CONFLICT, "this is no chief, since %s", membership->why_none.detail);
    if (!request->was_held && !receive(desk, request, err))
        return false;
    const struct check_in *check_in = request->state;
    if (request->was_held && check_in->chief_instance != desk->chief.instance)
        return fail(err, ERR_UNAVAILABLE, "the chief has started a new roster");
    if (check_in->hold && !request->was_held && !has_news(request))
        return http_hold(request, &membership->check_ins, heartbeat(&desk->chief, check_in->hold),
                         has_news, err);
    struct buf news = {0};
    chief_write_news(&news, &desk->chief, check_in);
    return http_reply(request, 200, TYPE_JSON, &news);
}
