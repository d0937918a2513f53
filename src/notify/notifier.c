#include "notify/notifier.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "io/net/client.h"
#include "io/net/token.h"
#include "message.h"
#include "runs/timings.h"

/* After a burst, one message goes in each such time, and stands for all that came in it. */
#define MESSAGE_INTERVAL MINUTE
/* The last of the ranks' reports come within this time, and may put a name to a stall. */
#define NAMING_TIME (3 * SECOND)
#define ANSWER_PATIENCE (10 * SECOND)
#define RETRY_PAUSE (5 * SECOND)
#define EXIT_PATIENCE (1500 * MILLISECOND)

enum { BURST = 10, MOST_TRIES = 3, LARGEST_ANSWER = 64 * 1024 };

struct message {
    struct buf body;
    const struct told *unnamed_stall; /* of its run, while it waits for a name; only compared */
    uint64_t due;
    size_t left_out;
    int tries;
};

struct notifier {
    struct notifier_config config;
    struct token url;
    struct event_base *loop;
    struct resolver *resolver;
    struct client *client; /* NULL between messages */
    struct timer next;
    struct message queue[BURST + 1]; /* the first is on its way while there is a client */
    size_t count;
    uint64_t paid_until, last_deadline;
    bool has_warned;
};

static void drop(struct notifier *notifier, size_t at)
{
    buf_free(&notifier->queue[at].body);
    memmove(notifier->queue + at, notifier->queue + at + 1,
            (--notifier->count - at) * sizeof *notifier->queue);
}

static void warn_once(struct notifier *notifier, const char *reason)
{
    if (!notifier->has_warned)
        log_warn("--notify: a message was not delivered: %.200s. The job is not affected.", reason);
    notifier->has_warned = true;
}

static void on_answer(void *context, const struct client_answer *answer)
{
    struct notifier *notifier = context;
    struct message *sent = notifier->queue;
    bool is_delivered = answer->status / 100 == 2;
    bool may_pass = !answer->status || answer->status == ERR_TOO_FAST || answer->status >= 500;
    /* The answer's own words could quote the URL. */
    AUTO_FREE char *status = xasprintf("HTTP status %d", answer->status);
    if (is_delivered)
        notifier->has_warned = false;
    else
        warn_once(notifier, answer->status ? status : answer->reason);
    sent->due = clock_steady() + RETRY_PAUSE;
    if (is_delivered || !may_pass || ++sent->tries == MOST_TRIES || notifier->last_deadline)
        drop(notifier, 0);
    client_free(notifier->client);
    notifier->client = NULL;
    timer_start(&notifier->next, 0);
}

static void send_first(struct notifier *notifier, uint64_t timeout)
{
    struct url url;
    struct error err;
    if (!url_parse(token_current(&notifier->url), &url, &err)) {
        warn_once(notifier, err.detail);
        drop(notifier, 0);
        timer_start(&notifier->next, 0);
        return;
    }
    AUTO_BUF struct buf body = {0};
    buf_puts(&body, buf_text(&notifier->queue->body));
    message_close(&body, notifier->queue->left_out);
    notifier->queue->unnamed_stall = NULL;
    notifier->client = client_new_for(notifier->resolver, &url, notifier->config.ca_file);
    client_send(notifier->client,
                &(struct client_request){*url.path ? url.path : "/", buf_text(&body),
                                         .largest_answer = LARGEST_ANSWER, .timeout = timeout},
                on_answer, notifier);
}

static void send_if_due(void *context)
{
    struct notifier *notifier = context;
    uint64_t now = clock_steady();
    if (notifier->client || !notifier->count || notifier->last_deadline)
        return;
    if (notifier->queue->due > now)
        timer_start(&notifier->next, notifier->queue->due - now);
    else
        send_first(notifier, ANSWER_PATIENCE);
}

bool notifier_new(struct notifier **made, struct event_base *loop,
                  const struct notifier_config *config, struct error *err)
{
    struct token url;
    if (!token_init(&url, "--notify", config->url, config->url_file, err))
        return false;
    if (!url.value)
        return true;
    if (!strstr(url.value, "://") || !url_parse(url.value, &(struct url){0}, err)) {
        token_free(&url);
        return fail(err, ERR_MALFORMED, "--notify: expected http[s]://HOST[:PORT][/PATH]");
    }
    signal(SIGPIPE, SIG_IGN);
    *made = xmalloc(sizeof **made);
    **made = (struct notifier){*config, url, loop, resolver_new(loop, config->dns_server)};
    timer_init(&(*made)->next, loop, send_if_due, *made);
    return true;
}

bool notifier_has_news(const struct notifier *notifier, const struct told *told,
                       const Diagnosis *diagnosis)
{
    return notifier && diagnosis && event_of(told, diagnosis);
}

/* The place for a message: a new one if the rate allows that, or else the last that waits. */
static struct message *make_room(struct notifier *notifier)
{
    uint64_t now = clock_steady(), burst = (BURST - 1) * MESSAGE_INTERVAL;
    notifier->paid_until = notifier->paid_until > now ? notifier->paid_until : now;
    uint64_t due = notifier->paid_until > now + burst ? notifier->paid_until - burst : now;
    struct message *last = notifier->count ? &notifier->queue[notifier->count - 1] : NULL;
    bool is_last_idle = notifier->count > (notifier->client != NULL);
    if (last && is_last_idle &&
        (notifier->count == COUNT_OF(notifier->queue) ||
         (due > now && last->due > now + NAMING_TIME))) {
        last->left_out++;
        return last;
    }
    notifier->paid_until += MESSAGE_INTERVAL;
    notifier->queue[notifier->count] = (struct message){.due = due};
    return &notifier->queue[notifier->count++];
}

void notifier_tell(struct notifier *notifier, struct told *told, const struct job_news *news)
{
    enum event_kind event = event_of(told, news->diagnosis);
    bool names_stall = event == EVENT_STALL && told->event == EVENT_UNNAMED_STALL;
    *told = (struct told){(uint32_t)news->diagnosis->attempt, (uint8_t)event};
    struct message *message = NULL;
    for (size_t i = 0; names_stall && i < notifier->count; i++)
        message = notifier->queue[i].unnamed_stall == told ? &notifier->queue[i] : message;
    if (names_stall && !message)
        return;
    message = message ? message : make_room(notifier);
    message->body.size = 0;
    message_write(&message->body, event, news, notifier->config.page);
    message->unnamed_stall = event == EVENT_UNNAMED_STALL ? told : NULL;
    if (message->unnamed_stall && message->due < clock_steady() + NAMING_TIME)
        message->due = clock_steady() + NAMING_TIME;
    timer_start(&notifier->next, 0);
}

void notifier_review_run(struct notifier *notifier, struct run *run, uint64_t since)
{
    const struct part_list *diagnoses = &run->parts[PART_DIAGNOSIS];
    const struct part *record = run_part(run, PART_RUN), *origin = run_part(run, PART_ORIGIN);
    for (size_t i = 0; notifier && record && i < diagnoses->count; i++) {
        AUTO_ARENA struct arena arena = {0};
        const Diagnosis *diagnosis =
            diagnoses->items[i]->revision > since ? part_unpack(diagnoses->items[i], &arena) : NULL;
        if (!notifier_has_news(notifier, &run->told, diagnosis))
            continue;
        AUTO_BUF struct buf cost = {0};
        struct goodput goodput = run_goodput(run, clock_wall(), NULL);
        goodput_to_text(&cost, &goodput);
        notifier_tell(notifier, &run->told,
                      &(struct job_news){((RunRecord *)part_unpack(record, &arena))->name,
                                         origin && *origin->text ? origin->text : NULL, run->id,
                                         diagnosis, buf_text(&cost)});
    }
}

static void drain(struct notifier *notifier)
{
    for (uint64_t now; notifier->count && (now = clock_steady()) < notifier->last_deadline;) {
        send_first(notifier, notifier->last_deadline - now);
        while (notifier->client)
            event_base_loop(notifier->loop, EVLOOP_ONCE);
    }
}

void notifier_finish(struct notifier *notifier)
{
    if (!notifier)
        return;
    notifier->last_deadline = clock_steady() + EXIT_PATIENCE;
    /* A message that is on its way is awaited, since sending it again could deliver it twice. */
    struct timer limit;
    timer_init(&limit, notifier->loop, send_if_due, notifier);
    timer_start(&limit, EXIT_PATIENCE);
    while (notifier->client && limit.due)
        event_base_loop(notifier->loop, EVLOOP_ONCE);
    timer_free(&limit);
    if (notifier->client)
        warn_once(notifier, "no answer");
    drain(notifier);
    client_free(notifier->client);
    resolver_free(notifier->resolver);
    timer_free(&notifier->next);
    while (notifier->count)
        drop(notifier, 0);
    token_free(&notifier->url);
    free(notifier);
}
