#include "diagnosis_watch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "roster/protocol.h"

#define RETRY_PAUSE SECOND
#define LONGEST_ANSWER (6 * MINUTE)

struct diagnosis_watch {
    struct remote *remote;
    struct client *client;
    struct timer retry;
    char *etag;
    struct kept latest;
    bool is_refused;
    void (*on_change)(void *context);
    void *context;
};

static void on_answer(void *context, const struct client_answer *answer);

static void ask(void *context)
{
    struct diagnosis_watch *watch = context;
    struct client_request request = {"/v1/diagnosis?wait=5m", .etag = watch->etag,
                                     .timeout = LONGEST_ANSWER};
    remote_send(watch->remote, watch->client, request, on_answer, watch);
}

static void on_answer(void *context, const struct client_answer *answer)
{
    struct diagnosis_watch *watch = context;
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    const Diagnosis *diagnosis =
        answer->status == 200 ? protocol_parse(OUR_TYPE(diagnosis), answer->body, &arena, &ignored)
                              : NULL;
    watch->is_refused = answer->status == ERR_NOT_FOUND;
    if (diagnosis) {
        kept_set(&watch->latest, diagnosis);
        replace_text(&watch->etag, answer->etag);
    }
    if ((diagnosis && watch->etag) || answer->status == 304)
        ask(watch);
    else if (!watch->is_refused)
        timer_start(&watch->retry, RETRY_PAUSE);
    watch->on_change(watch->context);
}

struct diagnosis_watch *diagnosis_watch_new(struct remote *remote, void (*on_change)(void *),
                                            void *context)
{
    struct diagnosis_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct diagnosis_watch){
        .remote = remote,
        .client = client_new(remote->resolver, remote->at.host, remote->at.port),
        .on_change = on_change,
        .context = context};
    timer_init(&watch->retry, remote->loop, ask, watch);
    return watch;
}

void diagnosis_watch_free(struct diagnosis_watch *watch)
{
    client_free(watch->client);
    timer_free(&watch->retry);
    kept_set(&watch->latest, NULL);
    free(watch->etag);
    free(watch);
}

void diagnosis_watch_restart(struct diagnosis_watch *watch)
{
    kept_set(&watch->latest, NULL);
    replace_text(&watch->etag, NULL);
    watch->is_refused = false;
    timer_stop(&watch->retry);
    ask(watch);
}

const Diagnosis *diagnosis_watch_latest(const struct diagnosis_watch *watch)
{
    return watch->latest.message;
}

bool diagnosis_watch_is_refused(const struct diagnosis_watch *watch)
{
    return watch->is_refused;
}
