/* Each pod's rollcall, and the network between them: what src/roster/membership does with real
 * sockets. */
#include <stdlib.h>

#include "runs/job/job_run.h"
#include "sim.h"

#define GOODBYE_TIME (500 * MILLISECOND)
#define RECORD_DELAY (100 * MILLISECOND)

static handler on_check_in, on_answer, on_member_tick, on_chief_tick, on_disconnect;

static uint64_t latency(struct world *world)
{
    return pick(world, MILLISECOND / 10, 20 * MILLISECOND);
}

static void *unpack(const MessageType *type, struct packet packet, struct arena *arena)
{
    return message_unpack(type, packet.bytes, packet.size, arena);
}

static void set_tick(struct world *world, struct pod *pod, uint64_t wake_at, handler *on_tick)
{
    /* A tick that comes early does no harm, and most are put off again and again. */
    if (!wake_at || (pod->tick_at && pod->tick_at <= wake_at))
        return;
    pod->tick_at = wake_at;
    schedule(world, wake_at > world->now ? wake_at - world->now : 0, pod, on_tick,
             (struct delivery){.process = pod->process, .id = wake_at});
}

static void finish_stopping(struct world *world, struct pod *pod, struct delivery *delivery);

static void on_change(struct world *world, struct pod *pod)
{
    run_wake(world, pod);
    bool may_stop = pod->rank ? pod->member.error || member_is_settled(&pod->member)
                              : chief_may_stop(&world->chief);
    if (pod->stop_by && may_stop)
        schedule(world, 0, pod, finish_stopping, (struct delivery){.process = pod->process});
}

/* The member's end */

static void close_connection(struct world *world, struct pod *pod, enum channel channel)
{
    if (pod->connections[channel] && world->pods[0].process)
        schedule(world, 20 * MILLISECOND, &world->pods[0], on_disconnect,
                 (struct delivery){.process = world->pods[0].process,
                                   .from = pod->rank,
                                   .connection = pod->connections[channel]});
    pod->connections[channel] = 0;
}

static void answer(struct world *world, const struct delivery *request, int kind,
                   const CheckInReply *reply, uint64_t delay)
{
    struct pod *pod = &world->pods[request->from];
    if (pod->process)
        schedule(world, delay, pod, on_answer,
                 (struct delivery){.process = pod->process,
                                   .id = request->id,
                                   .channel = request->channel,
                                   .kind = kind,
                                   .packet = reply ? pack(reply) : (struct packet){0}});
}

/*
 * A retry is left alone, as is the last word of a `run` that is about to exit: a network that loses
 * those cannot be told from a dead member, by any protocol.
 */
static bool has_trouble(struct world *world, const struct pod *pod)
{
    return chance(world, world->scenario.trouble_percent) && !pod->member.error &&
           !(world->scenario.is_embedded && pod->run.stage == RUN_REPORTING);
}

static void send_check_in(struct world *world, struct pod *pod, enum channel channel)
{
    AUTO_ARENA struct arena arena = {0};
    const CheckIn *check_in = member_check_in(&pod->member, channel, world->now, &arena);
    struct pod *chief = &world->pods[0];
    if (pod->requests[channel])
        close_connection(world, pod, channel);
    if (!pod->connections[channel] && chief->process)
        pod->connections[channel] = ++world->last_id;
    struct delivery request = {.process = chief->process,
                               .id = pod->requests[channel] = ++world->last_id,
                               .connection = pod->connections[channel],
                               .from = pod->rank,
                               .channel = channel};
    if (!chief->process) {
        answer(world, &request, MEMBER_NO_REPLY, NULL, latency(world));
        return;
    }
    answer(world, &request, MEMBER_NO_REPLY, NULL, pod->member.channels[channel].timeout);
    bool is_troubled = has_trouble(world, pod);
    if (is_troubled && chance(world, 30)) {
        trace(world, pod, "its check-in is dropped");
        return;
    }
    request.packet = pack(check_in);
    schedule(world, is_troubled ? pick(world, 0, SECOND) : latency(world), chief, on_check_in,
             request);
    if (is_troubled && channel == CHANNEL_IMMEDIATE) {
        request.packet = pack(check_in);
        request.id = 0;
        request.connection = ++world->last_id;
        schedule(world, pick(world, 0, 5 * SECOND), chief, on_check_in, request);
    }
}

static void step_member(struct world *world, struct pod *pod, struct member_event event)
{
    struct member_actions actions = member_step(&pod->member, &event, world->now);
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        if (actions.send[channel])
            send_check_in(world, pod, channel);
    set_tick(world, pod, actions.wake_at, on_member_tick);
    check_member(world, pod);
    on_change(world, pod);
}

static void on_member_tick(struct world *world, struct pod *pod, struct delivery *delivery)
{
    if (delivery->id != pod->tick_at)
        return;
    pod->tick_at = 0;
    step_member(world, pod, (struct member_event){.type = MEMBER_TICK});
}

static void on_answer(struct world *world, struct pod *pod, struct delivery *delivery)
{
    if (!delivery->id || delivery->id != pod->requests[delivery->channel])
        return;
    pod->requests[delivery->channel] = 0;
    AUTO_ARENA struct arena arena = {0};
    struct member_event event = {.type = (unsigned)delivery->kind,
                                 .channel = delivery->channel,
                                 .error = "trouble",
                                 .is_passing = true};
    if (event.type == MEMBER_REPLY)
        event.reply = unpack(OUR_TYPE(check_in_reply), delivery->packet, &arena);
    if (event.channel == CHANNEL_IMMEDIATE || event.type > MEMBER_REFUSAL)
        close_connection(world, pod, event.channel);
    step_member(world, pod, event);
}

/* The chief's end */

static void record(struct world *world, bool is_last)
{
    struct error err;
    require(world,
            job_run_update(&world->store, &world->chief, world->recorded_attempt, is_last,
                           world->now, &err) &&
                store_commit(&world->store, QUOTA_RESERVE, &err),
            "the job's run can always be written");
    world->recorded_attempt = world->chief.begun_attempt;
    world->chief.gaps = (struct gaps){0};
    if (!world->scenario.has_disk)
        return;
    AUTO_ARENA struct arena arena = {0};
    free(world->saved_roster.bytes);
    world->saved_roster = pack(chief_save(&world->chief, &arena));
}

static void on_record_due(struct world *world, UNUSED struct pod *pod,
                          UNUSED struct delivery *delivery)
{
    world->is_record_due = false;
    record(world, false);
}

static void reply_to(struct world *world, const struct delivery *request, const CheckIn *check_in)
{
    AUTO_ARENA struct arena arena = {0};
    const CheckInReply *reply = chief_reply(&world->chief, check_in, &arena);
    struct pod *pod = &world->pods[request->from];
    /* A chief that is about to exit cannot say it again. */
    bool is_last_word =
        world->scenario.is_embedded && state_has_ended(world->pods[0].workload.state);
    if (!is_last_word && has_trouble(world, pod) && chance(world, 30))
        trace(world, pod, "its reply is dropped");
    else
        answer(world, request, MEMBER_REPLY, reply, latency(world));
}

static void release_held(struct world *world, size_t rank, bool only_if_updated)
{
    struct held *held = &world->held[rank];
    if (!held->request)
        return;
    AUTO_ARENA struct arena arena = {0};
    const CheckIn *check_in = unpack(OUR_TYPE(check_in), held->check_in, &arena);
    if (only_if_updated && !chief_has_update(&world->chief, check_in))
        return;
    reply_to(world, &(struct delivery){.id = held->request, .from = rank}, check_in);
    free(held->check_in.bytes);
    *held = (struct held){0};
}

static void on_review_due(struct world *world, UNUSED struct pod *pod,
                          UNUSED struct delivery *delivery)
{
    world->is_review_due = false;
    for (size_t rank = 1; rank < world->scenario.size; rank++)
        release_held(world, rank, true);
}

static void on_heartbeat(struct world *world, UNUSED struct pod *pod, struct delivery *delivery)
{
    if (world->held[delivery->from].request == delivery->id)
        release_held(world, delivery->from, false);
}

static void step_chief(struct world *world, struct chief_event event)
{
    struct pod *pod = &world->pods[0];
    struct delivery own = {.process = pod->process};
    struct chief_actions actions = chief_step(&world->chief, &event, world->now);
    check_opening(world);
    check_verdict(world);
    if (actions.record_now)
        record(world, false);
    if (actions.record_soon && !world->is_record_due)
        schedule(world, RECORD_DELAY, pod, on_record_due, own);
    if (actions.review_replies && !world->is_review_due)
        schedule(world, MILLISECOND, pod, on_review_due, own);
    world->is_record_due |= actions.record_soon;
    world->is_review_due |= actions.review_replies;
    set_tick(world, pod, actions.wake_at, on_chief_tick);
    Grant grant = chief_grant(&world->chief, 0);
    workload_take_grant(&pod->workload, &grant);
    on_change(world, pod);
}

static void on_chief_tick(struct world *world, struct pod *pod, struct delivery *delivery)
{
    if (delivery->id != pod->tick_at)
        return;
    pod->tick_at = 0;
    step_chief(world, (struct chief_event){.type = CHIEF_TICK});
}

static void on_disconnect(struct world *world, UNUSED struct pod *pod, struct delivery *delivery)
{
    size_t rank = delivery->from;
    if (world->owned_connections[rank] != delivery->connection)
        return;
    bool hung_up = world->held[rank].request;
    free(world->held[rank].check_in.bytes);
    world->held[rank] = (struct held){0};
    world->owned_connections[rank] = 0;
    step_chief(world,
               (struct chief_event){.type = CHIEF_DISCONNECT, .rank = rank, .hung_up = hung_up});
}

static void on_check_in(struct world *world, struct pod *pod, struct delivery *request)
{
    AUTO_ARENA struct arena arena = {0};
    const CheckIn *check_in = unpack(OUR_TYPE(check_in), request->packet, &arena);
    size_t rank = request->from;
    struct error refusal;
    if (!chief_admits(&world->chief, check_in, "10.0.0.1", &refusal)) {
        trace(world, &world->pods[rank], "refused: %s", refusal.detail);
        answer(world, request, refusal.kind == ERR_CONFLICT ? MEMBER_REFUSAL : MEMBER_NO_REPLY,
               NULL, latency(world));
        return;
    }
    step_chief(world, (struct chief_event){
                          .type = CHIEF_CHECK_IN, .check_in = check_in, .ip = "10.0.0.1"});
    if (check_in->hold_ns || !world->owned_connections[rank]) {
        release_held(world, rank, false);
        world->owned_connections[rank] = request->connection;
    }
    if (check_in->hold_ns < MILLISECOND || chief_has_update(&world->chief, check_in)) {
        reply_to(world, request, check_in);
    } else {
        world->held[rank] = (struct held){request->packet, request->id, request->connection};
        request->packet.bytes = NULL;
        schedule(world, chief_heartbeat(&world->chief, check_in), pod, on_heartbeat, *request);
    }
    /* Its sender had given up on it before it arrived. */
    if (world->pods[rank].connections[request->channel] != request->connection)
        on_disconnect(world, pod, request);
}

/* Either end */

void rollcall_announce(struct world *world, struct pod *pod)
{
    if (pod->rank) {
        step_member(world, pod, (struct member_event){.type = MEMBER_WORK_CHANGED});
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    CheckIn *check_in = check_in_new(&pod->placement, &pod->workload, (struct workload_mark){0},
                                     pod->process, world->now, &arena);
    check_in->sequence = ++world->own_sequence;
    step_chief(world, (struct chief_event){
                          .type = CHIEF_CHECK_IN, .check_in = check_in, .ip = "127.0.0.1"});
}

static void start_chief(struct world *world, struct pod *pod)
{
    chief_init(&world->chief, &pod->placement, pod->process, LOST_AFTER);
    if (world->saved_roster.bytes) {
        AUTO_ARENA struct arena arena = {0};
        chief_restore(&world->chief, unpack(OUR_TYPE(saved_roster), world->saved_roster, &arena),
                      world->now);
    } else {
        store_free(&world->store);
        store_init(&world->store, 1, SIZE_MAX / 4);
    }
    world->recorded_attempt = world->chief.begun_attempt;
    world->is_record_due = world->is_review_due = false;
    set_tick(world, pod, world->now, on_chief_tick);
}

static void restore_outcome(struct pod *pod, const struct saved_outcome *saved)
{
    if (!saved->command.id)
        return;
    pod->workload.command = saved->command;
    pod->workload.command.may_restart = false;
    workload_end(&pod->workload, &saved->outcome);
}

void rollcall_start(struct world *world, struct pod *pod)
{
    trace(world, pod, "rollcall starts");
    pod->process = pick(world, 1, UINT64_C(1) << 52);
    pod->tick_at = pod->stop_by = pod->paused_until = 0;
    workload_init(&pod->workload);
    restore_outcome(pod, &pod->saved_previous);
    if (pod->saved_previous.command.id)
        workload_begin(&pod->workload);
    pod->workload.generation = 0;
    restore_outcome(pod, &pod->saved);
    if (pod->rank)
        member_init(&pod->member, &pod->placement, &pod->workload, pod->process, LOST_AFTER,
                    world->now);
    else
        start_chief(world, pod);
    rollcall_announce(world, pod);
}

static void hang_up_on_members(struct world *world, int kind)
{
    for (size_t rank = 1; rank < world->scenario.size; rank++) {
        struct pod *pod = &world->pods[rank];
        for (enum channel channel = 0; channel < CHANNELS; channel++) {
            answer(
                world,
                &(struct delivery){.id = pod->requests[channel], .from = rank, .channel = channel},
                kind, NULL, 21 * MILLISECOND);
            pod->connections[channel] = 0;
        }
        free(world->held[rank].check_in.bytes);
        world->held[rank] = (struct held){0};
        world->owned_connections[rank] = 0;
    }
}

void rollcall_kill(struct world *world, struct pod *pod)
{
    if (!pod->process)
        return;
    trace(world, pod, "rollcall ends");
    pod->process = 0;
    pod->run.is_attached = pod->run.has_posted_exit = pod->run.is_clearing = false;
    if (pod->rank) {
        for (enum channel channel = 0; channel < CHANNELS; channel++) {
            close_connection(world, pod, channel);
            pod->requests[channel] = 0;
        }
        member_free(&pod->member);
    } else {
        hang_up_on_members(world, MEMBER_HANG_UP);
        chief_free(&world->chief);
    }
    workload_free(&pod->workload);
}

static void finish_stopping(struct world *world, struct pod *pod, UNUSED struct delivery *delivery)
{
    if (!pod->rank) {
        step_chief(world, (struct chief_event){.type = CHIEF_STOP});
        record(world, true);
        check_last_record(world);
        for (size_t rank = 1; rank < world->scenario.size; rank++)
            release_held(world, rank, false);
    }
    rollcall_kill(world, pod);
    run_on_rollcall_stopped(world, pod);
}

void rollcall_stop(struct world *world, struct pod *pod)
{
    uint64_t patience = pod->rank ? GOODBYE_TIME : world->scenario.linger;
    pod->stop_by = world->now + patience;
    schedule(world, patience, pod, finish_stopping, (struct delivery){.process = pod->process});
    on_change(world, pod);
}

bool rollcall_is_settled(const struct world *world, const struct pod *pod)
{
    return pod->rank ? member_is_settled(&pod->member) : chief_has_informed_all(&world->chief);
}
