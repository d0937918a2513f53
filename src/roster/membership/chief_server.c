#include "chief_server.h"

#include <stdlib.h>

#include "base/log.h"
#include "link_prober.h"
#include "roster/membership/wire.h"
#include "run_recorder.h"
#include "run_replica.h"
#include "runs/job/job_run.h"
#include "saved_state.h"

struct member_connection {
    struct connection_owner owner; /* first, so that it leads back here */
    struct chief_server *server;
};

struct chief_server {
    struct membership *membership;
    struct chief chief;
    struct run_recorder recorder;
    struct member_connection *connections; /* by rank */
    struct timer tick, late_review;
    uint64_t tick_at, own_sequence;
    struct workload_mark own_mark;
    uint64_t logged_attempt;
    bool has_logged_finish, has_logged_verdict;
};

/* All that is kept of a check-in while its reply is held. */
struct held_check_in {
    struct membership *membership;
    uint64_t chief_instance;
    CheckIn check_in;
    uint64_t run_revisions[RUN_WHOLE];
};

static void log_changes(struct chief_server *server)
{
    const struct chief *chief = &server->chief;
    const Diagnosis *diagnosis = chief_diagnosis(chief);
    bool has_finished = chief->phase == PHASE_FINISHED;
    bool has_verdict = diagnosis_is_bad(diagnosis) && diagnosis->is_final;
    /* A `run` says it in its last words, unless it has succeeded, and said those already. */
    const Evidence *own = chief->holders[0].report.evidence.message;
    bool is_for_run =
        chief->holders[0].is_embedded && (chief->roster.members[0].state != MEMBER_FINISHED ||
                                          (own && evidence_shows_failed_rank(own)));
    if (has_verdict && !server->has_logged_verdict)
        log_line(is_for_run ? "info" : "warn", "%s", diagnosis->summary);
    if (chief->roster.expected > 1 && chief->begun_attempt != server->logged_attempt)
        log_info("all %zu members are here", chief->roster.expected);
    if (chief->roster.expected > 1 && has_finished && !server->has_logged_finish)
        log_info("all %zu members have finished", chief->roster.expected);
    server->has_logged_verdict = has_verdict;
    server->logged_attempt = chief->begun_attempt;
    server->has_logged_finish = has_finished;
}

static void step(struct chief_server *server, struct chief_event event)
{
    struct membership *membership = server->membership;
    uint64_t now = membership_now(membership), revision = server->chief.roster.revision;
    event.has_backlog = http_server_has_backlog(membership->parts.server);
    struct chief_actions actions = chief_step(&server->chief, &event, now);
    if (actions.wake_at && (actions.wake_at != server->tick_at || !server->tick.due))
        timer_start(&server->tick, actions.wake_at > now ? actions.wake_at - now : 0);
    server->tick_at = actions.wake_at;

    if (actions.record_now)
        log_changes(server);
    run_recorder_act(&server->recorder, &actions);
    uint64_t delay = actions.record_now ? 0 : chief_gathering_time(&server->chief);
    if (actions.review_replies && delay)
        timer_start_by(&server->late_review, delay);
    else if (actions.review_replies)
        hold_queue_review(&membership->check_ins);
    AUTO_ARENA struct arena arena = {0};
    link_prober_take_order(membership->prober, chief_probe_order(&server->chief, 0, &arena));
    Grant grant = chief_grant(&server->chief, 0);
    bool is_granted = workload_take_grant(&membership->workload, &grant);
    if (is_granted || actions.review_replies || server->chief.roster.revision != revision)
        membership_on_change(membership);
    else
        membership_on_acknowledgement(membership);
}

static void on_tick(void *server)
{
    step(server, (struct chief_event){.type = CHIEF_TICK});
}

static void on_late_review(void *membership)
{
    hold_queue_review(&((struct membership *)membership)->check_ins);
}

static void on_connection_closed(struct connection_owner *owner, bool hung_up)
{
    struct member_connection *connection = (struct member_connection *)owner;
    struct chief_server *server = connection->server;
    step(server, (struct chief_event){.type = CHIEF_DISCONNECT,
                                      .rank = (size_t)(connection - server->connections),
                                      .hung_up = hung_up});
}

bool chief_server_check_self_in(struct chief_server *server, struct error *err)
{
    struct membership *membership = server->membership;
    AUTO_ARENA struct arena arena = {0};
    CheckIn *check_in =
        check_in_new(&membership->placement, &membership->workload, server->own_mark,
                     server->chief.instance, membership_now(membership), &arena);
    check_in->sequence = ++server->own_sequence;
    server->own_mark = workload_mark_of(&membership->workload);
    step(server,
         (struct chief_event){.type = CHIEF_CHECK_IN, .check_in = check_in, .ip = "127.0.0.1"});
    return run_recorder_flush(&server->recorder, err);
}

bool chief_server_note_direct_progress(struct chief_server *server, struct error *err)
{
    steps_note_post(&server->chief, membership_now(server->membership));
    return run_recorder_drop_printed_total(&server->recorder, err);
}

struct chief_server *chief_server_open(struct membership *membership)
{
    const struct placement *placement = &membership->placement;
    struct chief_server *server = xcalloc(1, sizeof *server);
    server->membership = membership;
    server->connections = xcalloc(placement->expected, sizeof *server->connections);
    timer_init(&server->tick, membership->parts.loop, on_tick, server);
    timer_init(&server->late_review, membership->parts.loop, on_late_review, membership);
    chief_init(&server->chief, placement, random_id(), membership->parts.config->lost_after);
    saved_state_restore_chief(membership, &server->chief);
    timer_start(&server->tick, 0);
    server->logged_attempt = server->chief.begun_attempt;
    run_recorder_init(&server->recorder, membership, &server->chief);
    http_server_expect_owners(membership->parts.server, placement->expected);
    return server;
}

void chief_server_close(struct chief_server *server)
{
    for (size_t rank = 0; rank < server->chief.roster.expected; rank++)
        http_disown_connection(&server->connections[rank].owner);
    timer_free(&server->tick);
    timer_free(&server->late_review);
    run_recorder_free(&server->recorder);
    chief_free(&server->chief);
    free(server->connections);
    free(server);
}

struct chief *chief_server_chief(struct chief_server *server)
{
    return &server->chief;
}

bool chief_server_keeps_run(const struct chief_server *server)
{
    return run_recorder_keeps_run(&server->recorder);
}

void chief_server_conclude(struct chief_server *server)
{
    step(server, (struct chief_event){.type = CHIEF_STOP});
    run_recorder_conclude(&server->recorder);
}

static const struct run *job_run(const struct chief_server *server)
{
    return store_find(server->membership->parts.store, job_run_id(server->chief.roster.job));
}

static bool has_update(struct http_request *request)
{
    const struct held_check_in *held = request->state;
    const struct chief_server *server = held->membership->server;
    return !server || server->chief.instance != held->chief_instance ||
           chief_has_update(&server->chief, &held->check_in) ||
           run_replica_has_update(job_run(server), &held->check_in) ||
           server->connections[held->check_in.rank].owner.connection != request->connection;
}

/* Members know the chief by the address that they reached it on. */
static void learn_own_address(struct chief_server *server, const struct http_request *request)
{
    struct member_row *self = &server->chief.roster.members[0];
    if (!host_is_loopback(self->ip) || host_is_loopback(http_peer_address(request)))
        return;
    http_local_address(request, self->ip);
    self->revision = ++server->chief.roster.revision;
}

static void keep(struct chief_server *server, struct http_request *request, const CheckIn *got)
{
    struct held_check_in *held = request->state = arena_alloc(&request->arena, sizeof *held);
    *held = (struct held_check_in){
        server->membership, server->chief.instance, ROLLCALL__V1__CHECK_IN__INIT, {0}};
    CheckIn *kept = &held->check_in;
    kept->rank = got->rank;
    kept->chief = got->chief;
    kept->broadcast_revision = got->broadcast_revision;
    kept->diagnosis_revision = got->diagnosis_revision;
    kept->hold_ns = got->hold_ns;
    SET_IF(kept, rows_revision, HAS(got, rows_revision), got->rows_revision);
    kept->run_revisions = held->run_revisions;
    for (size_t i = 0; i < got->n_run_revisions && i < RUN_WHOLE; i++)
        kept->run_revisions[kept->n_run_revisions++] = got->run_revisions[i];
}

static bool receive(struct chief_server *server, struct http_request *request, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    CheckIn *check_in = protocol_read_body(OUR_TYPE(check_in), request, &arena, err);
    if (!check_in || !check_in_bound(check_in, &arena, err))
        return false;
    if (!check_in->rank)
        return fail(err, ERR_CONFLICT, "rank: 0 is the chief itself");
    if (!chief_admits(&server->chief, check_in, http_peer_address(request), err)) {
        step(server, (struct chief_event){.type = CHIEF_REFUSAL, .check_in = check_in});
        return false;
    }
    learn_own_address(server, request);
    step(server, (struct chief_event){.type = CHIEF_CHECK_IN,
                                      .check_in = check_in,
                                      .ip = http_peer_address(request)});

    struct member_connection *connection = &server->connections[check_in->rank];
    connection->server = server;
    connection->owner.on_close = on_connection_closed;
    if (check_in->hold_ns || !connection->owner.connection)
        http_own_connection(request, &connection->owner);
    keep(server, request, check_in);
    buf_free(&request->body);
    return true;
}

/* The handler will come to the same refusal, and send it. */
static void receive_late(struct http_request *request, void *context)
{
    struct membership *membership = context;
    struct error ignored;
    if (membership->server)
        receive(membership->server, request, &ignored);
}

bool chief_server_serve(struct chief_server *server, struct http_request *request,
                        struct error *err)
{
    bool is_large = server->chief.roster.expected > LARGE_JOB_MEMBERS;
    if (is_large && !request->state &&
        http_defer_if_busy(request, receive_late, server->membership))
        return true;
    if (!request->state && !receive(server, request, err))
        return false;
    const struct held_check_in *held = request->state;
    const CheckIn *check_in = &held->check_in;
    if (held->chief_instance != server->chief.instance)
        return fail(err, ERR_UNAVAILABLE, "the chief has started a new roster");
    if (check_in->hold_ns >= MILLISECOND && !request->was_held && !has_update(request))
        return http_hold(request, &server->membership->check_ins,
                         chief_heartbeat(&server->chief, check_in), has_update, err);

    AUTO_ARENA struct arena arena = {0};
    CheckInReply *reply = chief_reply(&server->chief, check_in, &arena);
    reply->run = run_replica_changes(server->membership->parts.store, job_run(server), check_in,
                                     check_in->chief == server->chief.instance, &arena);
    struct buf out = {0};
    message_pack(&out, reply);
    return http_reply(request, 200, TYPE_PROTOBUF, &out);
}

void chief_server_note_stranger(struct chief_server *server, size_t rank)
{
    const struct roster *roster = &server->chief.roster;
    CheckIn check_in = ROLLCALL__V1__CHECK_IN__INIT;
    SET_TEXT(&check_in, job, roster->job);
    SET(&check_in, rank, (uint32_t)rank);
    check_in.expected = (uint32_t)roster->expected;
    if (rank && rank < roster->expected)
        step(server, (struct chief_event){.type = CHIEF_REFUSAL, .check_in = &check_in});
}
