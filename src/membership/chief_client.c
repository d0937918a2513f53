/*
 * A member's side of check-ins. One follows another on a kept-alive connection, and the chief holds
 * each answer. What cannot wait for that goes over a second, short-lived connection, because
 * dropping the first would look like death.
 */
#include <stdlib.h>

#include "base/json_in.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "internal.h"
#include "net/client.h"
#include "roster/chief.h"
#include "roster/replica.h"

#define RETRY_PAUSE (100 * MILLISECOND)
#define CALM_RETRY_PAUSE SECOND
#define ANSWER_TIME (2 * SECOND)
#define WATCH_TIME MINUTE

/* In a job this small every member is sent every row, and so still has them if the chief dies. */
enum { ALWAYS_WATCHED_MEMBERS = 32 };

struct channel {
    struct chief_client *owner;
    struct client *client;
    json_t *progress; /* on its way */
    uint64_t change;  /* the newest that it carries */
};

struct chief_client {
    struct membership *membership;
    struct replica replica;
    struct channel long_poll, immediate;
    struct timer retry, silence;
    char *error;
    bool has_failed; /* the error is more than not having tried yet */
    uint64_t heard_at, watch_until;
    uint64_t change, delivered_change;
    enum member_state chief_fate; /* what `silence` will conclude */
};

static void on_answer(void *context, const struct client_answer *answer);

static bool is_watching(const struct chief_client *client)
{
    return client->replica.roster.expected <= ALWAYS_WATCHED_MEMBERS ||
           clock_steady() < client->watch_until;
}

static void send_on(struct channel *channel)
{
    struct chief_client *client = channel->owner;
    struct membership_parts *parts = &client->membership->parts;
    uint64_t lost_after = parts->config->lost_after;
    struct check_in check_in = membership_check_in(client->membership);
    replica_fill(&client->replica, &check_in);
    check_in.is_watching = is_watching(client);
    /* The first one after trouble is answered at once, and so can have a short time limit. */
    check_in.hold = channel == &client->long_poll && !client->error ? lost_after / 3 : 0;
    if (!client->error) /* only a new chief could need it */
        check_in.first_failure.rank = NO_RANK;
    channel->progress = check_in.progress;
    channel->change = client->change;

    AUTO_BUF struct buf body = {0};
    check_in_to_json(&body, &check_in);
    struct client_request request = {.path = "/v1/roster/check-in",
                                     .body = buf_text(&body),
                                     .token = token_current(parts->token),
                                     .timeout = ANSWER_TIME + (check_in.hold ? lost_after : 0)};
    client_send(channel->client, &request, on_answer, channel);
}

static void on_retry(void *context)
{
    struct chief_client *client = context;
    send_on(&client->long_poll);
}

static void set_error(struct chief_client *client, char *error)
{
    if (!text_equal(error, client->error)) {
        client->replica.roster.revision++;
        if (error)
            log_info("%s", error);
        else
            log_info("checked in with the chief as rank %zu of %zu",
                     client->membership->placement.rank, client->membership->placement.expected);
    }
    free(client->error);
    client->error = error;
    client->has_failed = error;
}

static void on_silence(void *context)
{
    struct chief_client *client = context;
    replica_lose_chief(&client->replica, client->chief_fate, client->heard_at);
    if (!client->error)
        set_error(client, xstrdup("cannot reach the chief: it has stopped answering"));
    membership_on_change(client->membership);
}

static void await_chief(struct chief_client *client, enum member_state fate, uint64_t patience)
{
    client->heard_at = membership_now(client->membership);
    client->chief_fate = fate;
    timer_start(&client->silence, patience);
}

static void on_accepted(struct channel *channel)
{
    struct chief_client *client = channel->owner;
    if (channel->change > client->delivered_change)
        client->delivered_change = channel->change;
    await_chief(client, MEMBER_LOST, client->membership->parts.config->lost_after);
    if (channel == &client->long_poll) {
        set_error(client, NULL);
        send_on(channel);
    } else {
        client_disconnect(channel->client);
    }
    if (client->delivered_change < client->change && !client_is_busy(client->immediate.client))
        send_on(&client->immediate);
}

static void on_trouble(struct chief_client *client, const struct client_answer *answer)
{
    const struct endpoint *at = &client->membership->placement.chief;
    bool is_refusal = answer->status && answer->status < 500;
    if (is_refusal) {
        timer_stop(&client->silence);
        /* Whatever we last heard, it is not a roster that we are in. */
        struct roster *roster = &client->replica.roster;
        if (roster_is_complete(roster)) {
            roster->counts[roster->counts[MEMBER_PRESENT] ? MEMBER_PRESENT : MEMBER_FINISHED]--;
            roster->counts[MEMBER_ABSENT]++;
        }
    } else if (answer->was_dropped && !client->error) {
        bool is_embedded = client->replica.chief_is_embedded;
        await_chief(client, is_embedded ? MEMBER_FAILED : MEMBER_LOST,
                    is_embedded ? VANISH_GRACE : client->membership->parts.config->lost_after);
    }

    AUTO_BUF struct buf error = {0};
    buf_puts(&error, is_refusal ? "refused by the chief (rank 0) at "
                                : "cannot reach the chief (rank 0) at ");
    buf_add_endpoint(&error, at->host, at->port);
    buf_printf(&error, ": %s%s", answer->reason ? answer->reason : "its answer is no roster",
               answer->has_no_record ? NO_RECORD_HINT : "");
    set_error(client, buf_take(&error));

    enum member_state chief = client->replica.roster.members[0].state;
    uint64_t pause = chief == MEMBER_FINISHED ? CALM_RETRY_PAUSE : RETRY_PAUSE;
    timer_start(&client->retry, pause + random_number() % (pause / 2));
}

/* Progress that did not arrive goes again, under whatever has been reported since. */
static void take_back_progress(struct channel *channel)
{
    json_t **unsent = &channel->owner->membership->work.unsent_progress;
    if (!channel->progress)
        return;
    if (*unsent)
        progress_bodies_merge(&channel->progress, *unsent);
    json_decref(*unsent);
    *unsent = json_incref(channel->progress);
}

static void on_answer(void *context, const struct client_answer *answer)
{
    struct channel *channel = context;
    struct chief_client *client = channel->owner;
    struct error ignored;
    json_auto_t *reply =
        answer->status == 200 ? json_in_parse(answer->body, answer->size, &ignored) : NULL;
    bool is_accepted = replica_take_reply(&client->replica, reply);
    if (!is_accepted)
        take_back_progress(channel);
    json_decref(channel->progress);
    channel->progress = NULL;

    if (is_accepted)
        on_accepted(channel);
    else if (channel == &client->long_poll)
        on_trouble(client, answer);
    else
        client_disconnect(channel->client);
    membership_on_change(client->membership);
}

struct chief_client *chief_client_open(struct membership *membership)
{
    const struct membership_parts *parts = &membership->parts;
    const struct placement *placement = &membership->placement;
    struct chief_client *client = xcalloc(1, sizeof *client);
    client->membership = membership;
    client->error = xstrdup("the chief (rank 0) has not answered yet");
    replica_init(&client->replica, placement->job, placement->expected);
    client->long_poll.owner = client->immediate.owner = client;
    client->long_poll.client =
        client_new(parts->resolver, placement->chief.host, placement->chief.port);
    client->immediate.client =
        client_new(parts->resolver, placement->chief.host, placement->chief.port);
    timer_init(&client->retry, parts->loop, on_retry, client);
    timer_init(&client->silence, parts->loop, on_silence, client);
    timer_start(&client->retry, 0);
    return client;
}

void chief_client_close(struct chief_client *client)
{
    client_free(client->long_poll.client);
    client_free(client->immediate.client);
    json_decref(client->long_poll.progress);
    json_decref(client->immediate.progress);
    timer_free(&client->retry);
    timer_free(&client->silence);
    replica_free(&client->replica);
    free(client->error);
    free(client);
}

const struct replica *chief_client_replica(const struct chief_client *client)
{
    return &client->replica;
}

const char *chief_client_error(const struct chief_client *client)
{
    return client->error;
}

void chief_client_hurry(struct chief_client *client)
{
    client->change++;
    if (!client->error && !client_is_busy(client->immediate.client))
        send_on(&client->immediate);
}

bool chief_client_is_settled(const struct chief_client *client)
{
    bool chief_has_gone =
        client->has_failed && client->replica.roster.members[0].state != MEMBER_PRESENT;
    return client->delivered_change == client->change || chief_has_gone;
}

bool chief_client_watch(struct chief_client *client)
{
    bool was_watching = is_watching(client);
    client->watch_until = clock_steady() + WATCH_TIME;
    bool lacks_rows = !client->error && !client->replica.has_every_row;
    if (!was_watching || (lacks_rows && !client_is_busy(client->immediate.client)))
        chief_client_hurry(client);
    return lacks_rows;
}
