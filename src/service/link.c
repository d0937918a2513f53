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
#include "membership.h"
#include "net/client.h"
#include "roster/chief.h"
#include "roster/mirror.h"

#define RETRY_PAUSE (100 * MILLISECOND)
#define CALM_RETRY_PAUSE SECOND
#define ANSWER_TIME (2 * SECOND)
#define WATCH_TIME MINUTE

/* In a job this small every member is sent every row, and so still has them if the chief dies. */
enum { ALWAYS_WATCHED_MEMBERS = 32 };

struct channel {
    struct link *link;
    struct client *client;
    json_t *progress; /* on its way */
    uint64_t change;  /* the newest that it carries */
};

struct link {
    struct membership *membership;
    struct mirror mirror;
    struct channel steady, urgent;
    struct timer retry, silence;
    char *error;
    bool has_failed; /* the error is more than not having tried yet */
    uint64_t heard_at, watch_until;
    uint64_t change, delivered_change;
    enum member_state chief_fate; /* what `silence` will conclude */
};

static void on_answer(void *context, const struct client_answer *answer);

static bool is_watching(const struct link *link)
{
    return link->mirror.roster.expected <= ALWAYS_WATCHED_MEMBERS ||
           clock_steady() < link->watch_until;
}

static void send_on(struct channel *channel)
{
    struct link *link = channel->link;
    struct service *service = link->membership->service;
    uint64_t lost_after = service->config->lost_after;
    struct check_in check_in = membership_check_in(link->membership);
    mirror_fill(&link->mirror, &check_in);
    check_in.is_watching = is_watching(link);
    /* The first one after trouble is answered at once, and so can have a short time limit. */
    check_in.hold = channel == &link->steady && !link->error ? lost_after / 3 : 0;
    if (!link->error) /* only a new chief could need it */
        check_in.first_failure.rank = NO_RANK;
    channel->progress = check_in.progress;
    channel->change = link->change;

    AUTO_BUF struct buf body = {0};
    check_in_to_json(&body, &check_in);
    struct client_request request = {.path = "/v1/roster/check-in",
                                     .body = buf_text(&body),
                                     .token = token_current(&service->token),
                                     .timeout = ANSWER_TIME + (check_in.hold ? lost_after : 0)};
    client_send(channel->client, &request, on_answer, channel);
}

static void on_retry(void *context)
{
    struct link *link = context;
    send_on(&link->steady);
}

static void set_error(struct link *link, char *error)
{
    if (!text_equal(error, link->error)) {
        link->mirror.roster.revision++;
        if (error)
            log_info("%s", error);
        else
            log_info("checked in with the chief as rank %zu of %zu", link->membership->seat.rank,
                     link->membership->seat.expected);
    }
    free(link->error);
    link->error = error;
    link->has_failed = error;
}

static void on_silence(void *context)
{
    struct link *link = context;
    mirror_lose_chief(&link->mirror, link->chief_fate, link->heard_at);
    if (!link->error)
        set_error(link, xstrdup("cannot reach the chief: it has stopped answering"));
    membership_on_change(link->membership);
}

static void await_chief(struct link *link, enum member_state fate, uint64_t patience)
{
    link->heard_at = membership_now(link->membership);
    link->chief_fate = fate;
    timer_start(&link->silence, patience);
}

static void on_accepted(struct channel *channel)
{
    struct link *link = channel->link;
    if (channel->change > link->delivered_change)
        link->delivered_change = channel->change;
    await_chief(link, MEMBER_LOST, link->membership->service->config->lost_after);
    if (channel == &link->steady) {
        set_error(link, NULL);
        send_on(channel);
    } else {
        client_disconnect(channel->client);
    }
    if (link->delivered_change < link->change && !client_is_busy(link->urgent.client))
        send_on(&link->urgent);
}

static void on_trouble(struct link *link, const struct client_answer *answer)
{
    const struct endpoint *at = &link->membership->seat.chief;
    bool is_refusal = answer->status && answer->status < 500;
    if (is_refusal) {
        timer_stop(&link->silence);
        /* Whatever we last heard, it is not a roster that we are in. */
        struct roster *roster = &link->mirror.roster;
        if (roster_is_complete(roster)) {
            roster->counts[roster->counts[MEMBER_PRESENT] ? MEMBER_PRESENT : MEMBER_FINISHED]--;
            roster->counts[MEMBER_ABSENT]++;
        }
    } else if (answer->was_dropped && !link->error) {
        bool is_embedded = link->mirror.chief_is_embedded;
        await_chief(link, is_embedded ? MEMBER_FAILED : MEMBER_LOST,
                    is_embedded ? VANISH_GRACE : link->membership->service->config->lost_after);
    }

    AUTO_BUF struct buf error = {0};
    buf_puts(&error, is_refusal ? "refused by the chief (rank 0) at "
                                : "cannot reach the chief (rank 0) at ");
    buf_add_endpoint(&error, at->host, at->port);
    buf_printf(&error, ": %s%s", answer->reason ? answer->reason : "its answer is no roster",
               answer->has_no_record ? NO_RECORD_HINT : "");
    set_error(link, buf_take(&error));

    enum member_state chief = link->mirror.roster.members[0].state;
    uint64_t pause = chief == MEMBER_FINISHED ? CALM_RETRY_PAUSE : RETRY_PAUSE;
    timer_start(&link->retry, pause + random_number() % (pause / 2));
}

/* Progress that did not arrive goes again, under whatever has been reported since. */
static void take_back_progress(struct channel *channel)
{
    json_t **unsent = &channel->link->membership->work.unsent_progress;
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
    struct link *link = channel->link;
    struct error ignored;
    json_auto_t *news =
        answer->status == 200 ? json_in_parse(answer->body, answer->size, &ignored) : NULL;
    bool is_accepted = mirror_take_news(&link->mirror, news);
    if (!is_accepted)
        take_back_progress(channel);
    json_decref(channel->progress);
    channel->progress = NULL;

    if (is_accepted)
        on_accepted(channel);
    else if (channel == &link->steady)
        on_trouble(link, answer);
    else
        client_disconnect(channel->client);
    membership_on_change(link->membership);
}

struct link *link_open(struct membership *membership)
{
    const struct service *service = membership->service;
    const struct seat *seat = &membership->seat;
    struct link *link = xcalloc(1, sizeof *link);
    link->membership = membership;
    link->error = xstrdup("the chief (rank 0) has not answered yet");
    mirror_init(&link->mirror, seat->job, seat->expected);
    link->steady.link = link->urgent.link = link;
    link->steady.client = client_new(service->resolver, seat->chief.host, seat->chief.port);
    link->urgent.client = client_new(service->resolver, seat->chief.host, seat->chief.port);
    timer_init(&link->retry, service->loop, on_retry, link);
    timer_init(&link->silence, service->loop, on_silence, link);
    timer_start(&link->retry, 0);
    return link;
}

void link_close(struct link *link)
{
    client_free(link->steady.client);
    client_free(link->urgent.client);
    json_decref(link->steady.progress);
    json_decref(link->urgent.progress);
    timer_free(&link->retry);
    timer_free(&link->silence);
    mirror_free(&link->mirror);
    free(link->error);
    free(link);
}

const struct mirror *link_mirror(const struct link *link)
{
    return &link->mirror;
}

const char *link_error(const struct link *link)
{
    return link->error;
}

void link_hurry(struct link *link)
{
    link->change++;
    if (!link->error && !client_is_busy(link->urgent.client))
        send_on(&link->urgent);
}

bool link_is_settled(const struct link *link)
{
    bool chief_has_gone =
        link->has_failed && link->mirror.roster.members[0].state != MEMBER_PRESENT;
    return link->delivered_change == link->change || chief_has_gone;
}

bool link_watch(struct link *link)
{
    bool was_watching = is_watching(link);
    link->watch_until = clock_steady() + WATCH_TIME;
    bool lacks_rows = !link->error && !link->mirror.has_every_row;
    if (!was_watching || (lacks_rows && !client_is_busy(link->urgent.client)))
        link_hurry(link);
    return lacks_rows;
}
