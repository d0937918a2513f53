/*
 * The chief's side of check-ins. Each is applied at once, and its answer then held until there is
 * reply or a heartbeat is due, so reply reaches every member at once and quiet costs little.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/json_in.h"
#include "base/log.h"
#include "internal.h"
#include "roster/job_run.h"

/* Small changes are gathered for this long before the run is written. */
#define RUN_UPDATE_DELAY (100 * MILLISECOND)
#define RUN_RETRY_DELAY SECOND
#define HEARTBEAT_PER_MEMBER (2500 * UINT64_C(1000)) /* 400 check-ins a second in all */

struct member_connection {
    struct connection_owner owner; /* first, so that it leads back here */
    struct chief_server *server;
};

struct chief_server {
    struct membership *membership;
    struct chief chief;
    struct member_connection *connections; /* by rank */
    struct timer expiry, run_update;
    uint64_t expiry_due, seen_broadcast, seen_state;

    uint64_t recorded_attempt, recorded_state;
    bool has_warned, is_concluded;

    /* The run's metrics are those of the lowest rank that reports any progress. */
    size_t lead_rank;
    json_t *lead_progress;
    bool has_new_progress;
};

struct chief *chief_server_chief(struct chief_server *server)
{
    return &server->chief;
}

/* A lone sidecar is no job until work is attached to it. */
static bool keeps_run(const struct chief_server *server)
{
    return !server->is_concluded &&
           (server->chief.roster.expected > 1 || server->chief.holders[0].pid);
}

static void record_progress(struct chief_server *server)
{
    if (!server->has_new_progress)
        return;
    server->has_new_progress = false;
    json_auto_t *body = server->lead_progress ? server->lead_progress : must(json_object());
    server->lead_progress = NULL;

    struct store *store = server->membership->parts.store;
    AUTO_ARENA struct arena arena = {0};
    struct progress_report report;
    struct error ignored; /* the next report makes up for one that could not be stored */
    bool succeeded =
        progress_read(body, &arena, &report, &ignored) &&
        job_run_report_progress(store, &server->chief.roster, report, clock_wall(), &ignored);
    if (succeeded)
        store_commit(store, QUOTA_ORDINARY, &ignored);
    else
        store_rollback(store);
}

static void record_run(struct chief_server *server, bool is_last)
{
    if (!keeps_run(server))
        return;
    struct membership_parts *parts = &server->membership->parts;
    record_progress(server);
    struct error err;
    bool succeeded = job_run_update(parts->store, &server->chief, server->recorded_attempt, is_last,
                                    clock_wall(), &err);
    if (parts->state_dir) {
        AUTO_BUF struct buf metadata = {0};
        chief_save(&metadata, &server->chief);
        store_set_metadata(parts->store, ROSTER_KEY, buf_text(&metadata));
    }
    succeeded =
        succeeded ? store_commit(parts->store, QUOTA_RESERVE, &err) : store_rollback(parts->store);
    if (!succeeded && !server->has_warned)
        log_warn("cannot keep the run in step with the roster: %s", err.detail);
    server->has_warned = !succeeded;
    server->recorded_state = succeeded ? server->chief.state_revision : 0;
    if (succeeded)
        server->recorded_attempt = server->chief.roster.attempt;
    else
        timer_start_by(&server->run_update, RUN_RETRY_DELAY);
}

static void update_run(void *context)
{
    struct chief_server *server = context;
    if (server->recorded_state != server->chief.state_revision)
        record_run(server, false);
    else
        record_progress(server);
}

static void on_broadcast(void *context)
{
    struct chief_server *server = context;
    const struct roster *roster = &server->chief.roster;
    AUTO_BUF struct buf failure = {0};
    if (roster->first_failure.rank != NO_RANK) {
        failure_describe(&failure, &roster->first_failure);
        log_warn("first failure: %s", buf_text(&failure));
    } else if (roster->expected > 1) {
        log_info("all %zu members %s", roster->expected,
                 server->chief.phase == PHASE_FINISHED ? "have finished" : "are here");
    }
    record_run(server, false);
}

static void expire_by(struct chief_server *server, uint64_t due)
{
    if (!due || (server->expiry.due && server->expiry_due <= due))
        return;
    uint64_t now = membership_now(server->membership);
    server->expiry_due = due;
    timer_start(&server->expiry, due > now ? due - now : 0);
}

static void spread_changes(struct chief_server *server)
{
    const struct chief *chief = &server->chief;
    if (server->seen_broadcast != chief->broadcast_revision ||
        server->seen_state != chief->state_revision)
        hold_queue_review(&server->membership->check_ins);
    server->seen_broadcast = chief->broadcast_revision;
    server->seen_state = chief->state_revision;
    if (keeps_run(server) &&
        (server->has_new_progress || server->recorded_state != chief->state_revision))
        timer_start_by(&server->run_update, RUN_UPDATE_DELAY);
    membership_on_change(server->membership);
}

/* It is never set far ahead, so that firing late tells of a chief that was itself stopped. */
static void on_expiry(void *context)
{
    struct chief_server *server = context;
    uint64_t now = membership_now(server->membership), step = server->chief.lost_after / 3;
    if (now > server->expiry_due + step)
        chief_forgive_silence(&server->chief, now);
    uint64_t next = chief_expire(&server->chief, now);
    expire_by(server, next < now + step ? next : now + step);
    spread_changes(server);
}

static void on_connection_closed(struct connection_owner *owner, bool hung_up)
{
    struct member_connection *connection = (struct member_connection *)owner;
    struct chief_server *server = connection->server;
    uint64_t now = membership_now(server->membership);
    chief_note_drop(&server->chief, (size_t)(connection - server->connections), hung_up, now);
    expire_by(server, now + VANISH_GRACE);
}

static bool take_check_in(struct chief_server *server, const struct check_in *check_in,
                          const char *ip, struct error *err)
{
    struct chief *chief = &server->chief;
    uint64_t now = membership_now(server->membership), revision = chief->roster.revision;
    /* Progress is noted first: this same check-in may end the run. */
    if (check_in->progress && chief_admits(chief, check_in, ip, err)) {
        server->has_new_progress = true;
        if (check_in->rank <= server->lead_rank ||
            chief->roster.members[server->lead_rank].state != MEMBER_PRESENT) {
            server->lead_rank = check_in->rank;
            progress_bodies_merge(&server->lead_progress, check_in->progress);
        }
    }
    if (!chief_check_in(chief, check_in, ip, now, err))
        return false;
    if (check_in->rank)
        expire_by(server, now + chief->lost_after / 3);
    if (chief->roster.revision != revision)
        spread_changes(server);
    return true;
}

void chief_server_check_self_in(struct chief_server *server)
{
    struct check_in check_in = membership_check_in(server->membership);
    server->chief.nodes = membership_task(server->membership)->peers;
    struct error ignored;
    take_check_in(server, &check_in, "127.0.0.1", &ignored);
    json_decref(check_in.progress);
    update_run(server);
}

struct chief_server *chief_server_open(struct membership *membership)
{
    const struct membership_parts *parts = &membership->parts;
    const struct placement *placement = &membership->placement;
    struct chief_server *server = xcalloc(1, sizeof *server);
    server->membership = membership;
    server->connections = xcalloc(placement->expected, sizeof *server->connections);
    server->lead_rank = placement->expected - 1;
    timer_init(&server->expiry, parts->loop, on_expiry, server);
    timer_init(&server->run_update, parts->loop, update_run, server);
    chief_init(&server->chief, placement->job, placement->expected, membership->instance,
               parts->config->lost_after);
    server->chief.on_broadcast = on_broadcast;
    server->chief.context = server;
    http_server_expect_owners(parts->server, placement->expected);

    const char *metadata = state_dir_metadata(parts->state_dir, ROSTER_KEY);
    if (metadata && !parts->config->is_embedded) {
        struct error ignored;
        json_auto_t *saved = json_in_parse(metadata, strlen(metadata), &ignored);
        chief_restore(&server->chief, saved, membership_now(membership));
        server->recorded_attempt = server->chief.roster.attempt;
        expire_by(server, membership_now(membership));
    }
    return server;
}

void chief_server_conclude(struct chief_server *server)
{
    chief_conclude(&server->chief);
    record_run(server, true);
    server->is_concluded = true;
}

void chief_server_close(struct chief_server *server)
{
    for (size_t rank = 0; rank < server->chief.roster.expected; rank++)
        http_disown_connection(&server->connections[rank].owner);
    timer_free(&server->expiry);
    timer_free(&server->run_update);
    json_decref(server->lead_progress);
    chief_free(&server->chief);
    free(server->connections);
    free(server);
}

struct held_check_in {
    struct check_in check_in; /* first, so that it leads back here */
    struct membership *membership;
};

static bool has_update(struct http_request *request)
{
    const struct held_check_in *held = request->state;
    struct chief_server *server = held->membership->server;
    const struct check_in *check_in = &held->check_in;
    return !server || chief_has_update(&server->chief, check_in) ||
           server->connections[check_in->rank].owner.connection != request->connection;
}

/* Members know the chief by the address that they reached it on. */
static void learn_own_address(struct chief_server *server, const struct http_request *request)
{
    struct member *self = &server->chief.roster.members[0];
    if (!host_is_loopback(self->ip) || host_is_loopback(http_peer_address(request)))
        return;
    http_local_address(request, self->ip);
    self->revision = ++server->chief.roster.revision;
}

/* Keeps, for the time of the hold, only what the answer depends on. */
static bool receive(struct chief_server *server, struct http_request *request, struct error *err)
{
    json_auto_t *body = http_json_body(request, err);
    struct check_in got;
    if (!body || !check_in_from_json(body, &got, err))
        return false;
    if (!got.rank)
        return fail(err, ERR_CONFLICT, "rank: 0 is the chief itself");
    if (got.progress && !json_is_object(got.progress))
        return json_in_mismatch("progress", "an object", got.progress, err);
    if (got.rank >= server->chief.roster.expected)
        got.progress = NULL; /* it is about to be refused */
    learn_own_address(server, request);
    if (!take_check_in(server, &got, http_peer_address(request), err))
        return false;

    struct member_connection *connection = &server->connections[got.rank];
    connection->server = server;
    connection->owner.on_close = on_connection_closed;
    if (got.hold || !connection->owner.connection)
        http_own_connection(request, &connection->owner);
    struct held_check_in *held = request->state = arena_alloc(&request->arena, sizeof *held);
    held->membership = server->membership;
    held->check_in = (struct check_in){.rank = got.rank,
                                       .state = got.state,
                                       .chief_instance = got.chief_instance,
                                       .broadcast_revision = got.broadcast_revision,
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

bool membership_serve_check_in(struct membership *membership, struct http_request *request,
                               struct error *err)
{
    struct chief_server *server = membership->server;
    if (membership->client)
        return fail(err, ERR_CONFLICT, "this is rank %zu, and the chief is rank 0: set --chief",
                    membership->placement.rank);
    if (!server)
        return fail(err, ERR_CONFLICT, "this is no chief, since %s", membership->why_none.detail);
    if (!request->was_held && !receive(server, request, err))
        return false;
    const struct check_in *check_in = request->state;
    if (request->was_held && check_in->chief_instance != server->chief.instance)
        return fail(err, ERR_UNAVAILABLE, "the chief has started a new roster");
    if (check_in->hold && !request->was_held && !has_update(request))
        return http_hold(request, &membership->check_ins, heartbeat(&server->chief, check_in->hold),
                         has_update, err);
    struct buf reply = {0};
    chief_write_reply(&reply, &server->chief, check_in);
    return http_reply(request, 200, TYPE_JSON, &reply);
}
