#include "chief_client.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "io/net/client.h"
#include "link_prober.h"
#include "roster/membership/wire.h"
#include "run_replica.h"

#define RUN_WATCH_TIME MINUTE

#define SECRET_RECHECK (20 * MILLISECOND)

struct channel_io {
    struct chief_client *owner;
    struct client *http;
    enum run_detail detail; /* what it asked for */
};

struct chief_client {
    struct membership *membership;
    struct member member;
    struct channel_io channels[CHANNELS];
    struct timer tick;
    struct run_replica run;
    uint64_t run_watch_until;
    bool has_whole_run;
};

static void on_answer(void *context, const struct client_answer *answer);

static enum run_detail wanted_detail(const struct chief_client *client, uint64_t now)
{
    if (now < client->run_watch_until)
        return RUN_WHOLE;
    return member_is_small_job(&client->member) ? RUN_SUMMARY : RUN_RECORD;
}

static void send_check_in(struct chief_client *client, enum channel channel, uint64_t now)
{
    struct membership *membership = client->membership;
    const struct placement *placement = &membership->placement;
    struct channel_io *io = &client->channels[channel];
    AUTO_ARENA struct arena arena = {0};
    CheckIn *check_in = member_check_in(&client->member, channel, now, &arena);
    io->detail = wanted_detail(client, now);
    run_replica_ask(&client->run, check_in, io->detail);

    AUTO_BUF struct buf body = {0};
    message_pack(&body, check_in);
    struct client_request request = {.path = "/v1/roster/check-in",
                                     .body = body.data,
                                     .protobuf_size = body.size,
                                     .token = token_current(membership->parts.token),
                                     .timeout = client->member.channels[channel].timeout,
                                     .greeting = {placement->job ? placement->job : "",
                                                  placement->job_uid ? placement->job_uid : "",
                                                  (unsigned)placement->rank},
                                     .sibling = client->channels[CHANNEL_LONG_POLL].http};
    client_send(io->http, &request, on_answer, io);
}

static void step(struct chief_client *client, struct member_event event)
{
    struct member *member = &client->member;
    /* The secret is being read, which takes a moment at most. */
    if (client->membership->parts.token->is_pending) {
        timer_start_by(&client->tick, SECRET_RECHECK);
        return;
    }
    uint64_t now = membership_now(client->membership);
    AUTO_FREE char *old_error = xstrdup(member->error);
    struct member_actions actions = member_step(member, &event, now);
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        if (actions.send[channel])
            send_check_in(client, channel, now);
    if (actions.wake_at)
        timer_start(&client->tick, actions.wake_at > now ? actions.wake_at - now : 0);

    if (member->error && !text_equal(member->error, old_error))
        log_info("%s", member->error);
    else if (old_error && !member->error)
        log_info("checked in with the chief as rank %zu of %zu", member->placement->rank,
                 member->placement->expected);
}

static void on_tick(void *context)
{
    struct chief_client *client = context;
    step(client, (struct member_event){.type = MEMBER_TICK});
    membership_on_change(client->membership);
}

static void describe_trouble(struct member_event *event, const struct membership *membership,
                             const struct client_answer *answer, struct arena *arena)
{
    const struct endpoint *at = &membership->placement.chief;
    /* A chief of an earlier release knows of no hello, and nor does any other program. */
    bool is_foreign = text_equal(answer->code, CODE_OTHER_PROTOCOL) ||
                      (answer->is_to_hello && !answer->code && answer->status < 500 &&
                       answer->status != ERR_CONFLICT);
    const char *reason = !is_foreign    ? answer->reason
                         : answer->code ? OTHER_PROTOCOL
                                        : "what answers there is another program, or "
                                          "another release of rollcall";
    bool is_refusal = answer->status && answer->status < 500;
    AUTO_BUF struct buf error = {0};
    buf_puts(&error, is_refusal ? "refused by the chief (rank 0) at "
                                : "cannot reach the chief (rank 0) at ");
    buf_add_endpoint(&error, at->host, at->port);
    buf_printf(&error, ": %s%s", reason ? reason : "its answer is no roster",
               answer->has_no_record ? NO_RECORD_HINT : "");
    event->type = is_refusal            ? MEMBER_REFUSAL
                  : answer->was_dropped ? MEMBER_HANG_UP
                                        : MEMBER_NO_REPLY;
    event->error = arena_strdup(arena, buf_text(&error));
    event->is_passing = text_equal(answer->code, CODE_RANK_HELD);
    /* A job that gave no token has asked for nothing that would be worth its failing. */
    event->is_for_protocol = is_foreign || (membership->parts.token->is_derived &&
                                            text_equal(answer->code, CODE_NO_PROOF));
}

static void on_answer(void *context, const struct client_answer *answer)
{
    struct channel_io *io = context;
    struct chief_client *client = io->owner;
    struct membership *membership = client->membership;
    AUTO_ARENA struct arena arena = {0};
    struct member_event event = {.type = MEMBER_REPLY,
                                 .channel = (enum channel)(io - client->channels),
                                 .reply =
                                     protocol_unpack(OUR_TYPE(check_in_reply), answer, &arena)};
    if (replica_can_take(event.reply)) {
        run_replica_take(&client->run, event.reply, io->detail);
        link_prober_take_order(membership->prober, event.reply->probe_order);
        client->has_whole_run |= io->detail == RUN_WHOLE;
    } else {
        describe_trouble(&event, membership, answer, &arena);
    }
    if (event.channel == CHANNEL_IMMEDIATE)
        client_disconnect(io->http);
    step(client, event);
    membership_on_change(membership);
}

struct chief_client *chief_client_open(struct membership *membership)
{
    const struct membership_parts *parts = &membership->parts;
    const struct endpoint *chief = &membership->placement.chief;
    struct chief_client *client = xcalloc(1, sizeof *client);
    client->membership = membership;
    member_init(&client->member, &membership->placement, &membership->workload, random_id(),
                parts->config->lost_after, membership_now(membership));
    /* No version of the copy may be one that an earlier copy, or a run of our own, has had. */
    run_replica_init(&client->run, parts->store, ++membership->replicas_made << 40);
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        client->channels[channel] = (struct channel_io){
            .owner = client, .http = client_new(parts->resolver, chief->host, chief->port)};
    timer_init(&client->tick, parts->loop, on_tick, client);
    timer_start(&client->tick, 0);
    return client;
}

void chief_client_close(struct chief_client *client)
{
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        client_free(client->channels[channel].http);
    timer_free(&client->tick);
    run_replica_free(&client->run);
    member_free(&client->member);
    free(client);
}

const struct member *chief_client_member(const struct chief_client *client)
{
    return &client->member;
}

void chief_client_announce(struct chief_client *client)
{
    step(client, (struct member_event){.type = MEMBER_WORK_CHANGED});
}

bool chief_client_watch_rows(struct chief_client *client)
{
    step(client, (struct member_event){.type = MEMBER_WATCH});
    return client->member.error || client->member.replica.has_every_row;
}

bool chief_client_watch_run(struct chief_client *client)
{
    uint64_t now = membership_now(client->membership);
    bool was_watching = now < client->run_watch_until;
    client->run_watch_until = now + RUN_WATCH_TIME;
    if (!was_watching) {
        client->has_whole_run = false;
        chief_client_announce(client);
    }
    return client->member.error || client->has_whole_run;
}

const struct store *chief_client_store(const struct chief_client *client)
{
    return &client->run.store;
}
