#include "collector/pusher.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/random.h"
#include "outbox.h"
#include "push_body.h"
#include "unsent.h"

#define REVIEW_DELAY (20 * MILLISECOND)
#define ANSWER_PATIENCE (10 * SECOND)
#define FIRST_BACKOFF (200 * MILLISECOND)
#define EXIT_PATIENCE (1600 * MILLISECOND)

enum { LARGEST_ANSWER = 64 * KIB };

enum trouble { UNREACHABLE, WRONG_TOKEN, NO_COLLECTOR, BUSY, RUN_REFUSED, TRIMMED };

struct pusher {
    struct outbox outbox;
    struct remote remote;
    struct timer next;
    struct unsent *unsent; /* NULL unless it uses the user's home */
    uint64_t backoff;      /* 0 while the collector is well */
    unsigned said;         /* a bit for each trouble that has been logged */
    bool needs_hello, is_greeting;
};

static void say_once(struct pusher *pusher, enum trouble trouble, const char *reason)
{
    static const char *const phrases[] = {
        [UNREACHABLE] = "cannot be reached",
        [WRONG_TOKEN] = "does not take our --collector-token",
        [NO_COLLECTOR] = "does not answer as a collector does",
        [BUSY] = "cannot take a push now",
        [RUN_REFUSED] = "refused a run",
        [TRIMMED] = "gets only part of a run",
    };
    if (!(pusher->said >> trouble & 1))
        log_warn("the collector at %s %s: %.300s. The job is not affected.", pusher->remote.url,
                 phrases[trouble], reason);
    pusher->said |= 1U << trouble;
}

static bool read_sequence(const struct client_answer *answer, uint64_t *sequence)
{
    struct error ignored;
    json_auto_t *body = json_in_parse(answer->body, answer->size, &ignored);
    return answer->status == 200 &&
           json_in_uint(json_object_get(body, "sequence"), UINT64_MAX, sequence);
}

static bool concerns_one_run(const struct pusher *pusher, int status)
{
    if (pusher->is_greeting)
        return false;
    if (status == ERR_FORBIDDEN)
        return !(pusher->said >> WRONG_TOKEN & 1);
    return status == ERR_MALFORMED || status == ERR_TOO_LARGE || status == ERR_NO_ROOM;
}

static enum trouble trouble_of(int status)
{
    if (!status)
        return UNREACHABLE;
    if (status == ERR_UNAUTHORIZED || status == ERR_FORBIDDEN)
        return WRONG_TOKEN;
    return status == ERR_TOO_FAST || status >= 500 ? BUSY : NO_COLLECTOR;
}

/* False if the collector as a whole is in trouble, so that another push would fare no better. */
static bool take_answer(struct pusher *pusher, const struct client_answer *answer)
{
    struct outbox *outbox = &pusher->outbox;
    uint64_t sequence;
    if (read_sequence(answer, &sequence)) {
        if (!pusher->is_greeting)
            outbox_note_taken(outbox, sequence);
        if (!pusher->is_greeting && outbox->run_id && !sequence)
            say_once(pusher, RUN_REFUSED, "it has this run from a rollcall that started later");
    } else if (!pusher->is_greeting && answer->status == ERR_CONFLICT) {
        outbox_note_refused(outbox, true);
    } else if (concerns_one_run(pusher, answer->status)) {
        say_once(pusher, RUN_REFUSED, answer->reason);
        outbox_note_refused(outbox, false);
    } else {
        say_once(pusher, trouble_of(answer->status),
                 answer->reason ? answer->reason : "its answer has no sequence");
        return false;
    }
    return true;
}

/* After a restart of the collector, each job is back within one interval, and not all at once. */
static void on_answer(void *context, const struct client_answer *answer)
{
    struct pusher *pusher = context;
    uint64_t longest = pusher->outbox.parts.interval;
    uint64_t doubled = pusher->backoff ? 2 * pusher->backoff : FIRST_BACKOFF;
    pusher->backoff = take_answer(pusher, answer) ? 0 : doubled < longest ? doubled : longest;
    timer_start(&pusher->next, pusher->backoff - random_number() % (pusher->backoff / 2 + 1));
}

static uint64_t prepare_push(struct pusher *pusher, struct buf *body)
{
    uint64_t due = outbox_next(&pusher->outbox, body);
    if (body->size && pusher->outbox.was_trimmed)
        say_once(pusher, TRIMMED, "a push may be 2 MiB, so old attempts or series are left out");
    return due;
}

static void send_push(struct pusher *pusher, const struct buf *body, uint64_t timeout,
                      client_callback *callback)
{
    struct client_request request = {.path = "/v1/push",
                                     .body = body->data,
                                     .protobuf_size = body->size,
                                     .largest_answer = LARGEST_ANSWER,
                                     .timeout = timeout};
    remote_send(&pusher->remote, pusher->remote.client, request, callback, pusher);
}

static void push_if_due(void *context)
{
    struct pusher *pusher = context;
    AUTO_BUF struct buf body = {0};
    pusher->is_greeting = pusher->needs_hello;
    pusher->needs_hello = false;
    uint64_t due = NEVER;
    if (pusher->is_greeting)
        push_body_of_hello(&body, clock_wall());
    else
        due = prepare_push(pusher, &body);
    uint64_t now = clock_steady();
    if (body.size)
        send_push(pusher, &body, ANSWER_PATIENCE, on_answer);
    else if (due != NEVER)
        timer_start(&pusher->next, due > now ? due - now : 0);
}

struct pusher *pusher_new(const struct pusher_parts *parts)
{
    if (!parts->collector.url)
        return NULL;
    struct pusher *pusher = xcalloc(1, sizeof *pusher);
    struct error err;
    if (!remote_open_on(&pusher->remote, parts->loop, parts->collector, &err)) {
        log_warn("%s. Nothing will be pushed, and the job is not affected.", err.detail);
        remote_close(&pusher->remote);
        free(pusher);
        return NULL;
    }
    outbox_init(&pusher->outbox, parts);
    /* A wrong address or token shows at the start, and thousands of members need not all try. */
    pusher->needs_hello = !membership_placement(parts->membership)->rank;
    if (parts->uses_home)
        pusher->unsent = unsent_new(parts->loop, parts->collector,
                                    token_current(&pusher->remote.token), pusher->needs_hello);
    timer_init(&pusher->next, parts->loop, push_if_due, pusher);
    timer_start(&pusher->next, 0);
    return pusher;
}

void pusher_review(struct pusher *pusher)
{
    if (!pusher || client_is_busy(pusher->remote.client))
        return;
    if (!pusher->backoff || !pusher->next.due)
        timer_start_by(&pusher->next, REVIEW_DELAY);
}

static void on_last_answer(void *context, const struct client_answer *answer)
{
    struct pusher *pusher = context;
    bool is_well = take_answer(pusher, answer);
    enum trouble trouble = trouble_of(answer->status);
    pusher->backoff = is_well                                     ? 0
                      : trouble == UNREACHABLE || trouble == BUSY ? FIRST_BACKOFF
                                                                  : NEVER;
}

static void push_the_rest(struct pusher *pusher, uint64_t deadline)
{
    pusher->is_greeting = false;
    outbox_stop(&pusher->outbox);
    for (uint64_t now; (now = clock_steady()) < deadline;) {
        AUTO_BUF struct buf body = {0};
        prepare_push(pusher, &body);
        if (!body.size)
            return;
        send_push(pusher, &body, deadline - now, on_last_answer);
        while (client_is_busy(pusher->remote.client))
            event_base_loop(pusher->remote.loop, EVLOOP_ONCE);
        if (pusher->backoff == NEVER)
            return;
        if (clock_steady() + pusher->backoff >= deadline) {
            if (pusher->backoff)
                unsent_keep(pusher->unsent, &body);
            return;
        }
        remote_pause(&pusher->remote, pusher->backoff);
    }
}

void pusher_finish(struct pusher *pusher)
{
    if (!pusher)
        return;
    timer_free(&pusher->next);
    /* The last pushes go over a loop of their own, so nothing else of the sidecar's activity. */
    struct remote_config collector = pusher->outbox.parts.collector;
    AUTO_FREE char *token = xstrdup(token_current(&pusher->remote.token));
    collector.token = token;
    collector.token_file = NULL;
    remote_close(&pusher->remote);
    struct error ignored;
    uint64_t grace = pusher->unsent ? 0 : pusher->outbox.parts.grace;
    uint64_t deadline = clock_steady() + (grace > EXIT_PATIENCE ? grace : EXIT_PATIENCE);
    if (remote_open(&pusher->remote, collector, &ignored))
        push_the_rest(pusher, deadline);
    unsent_free(pusher->unsent, deadline);
    remote_close(&pusher->remote);
    outbox_free(&pusher->outbox);
    free(pusher);
}
