#include "derived_token.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/home.h"
#include "base/text.h"
#include "io/loop/timer.h"
#include "io/loop/worker.h"
#include "io/net/proof.h"

/* A secret that comes later is still taken, but no command is held for it. */
#define HOME_PATIENCE (3 * SECOND)

struct derived_token {
    struct token *token;
    char *job, *job_uid;
    bool is_remote;
    struct worker *worker;
    struct timer deadline;
    void (*on_settled)(void *);
    void *context;

    /* The worker's, while it is busy. */
    char secret[SECRET_SIZE];
    bool has_secret;
    struct error problem;
};

static void read_secret(void *context)
{
    struct derived_token *derived = context;
    derived->has_secret = home_read_secret(derived->secret, true, &derived->problem);
}

static void settle(struct derived_token *derived, const char *trouble)
{
    timer_stop(&derived->deadline);
    derived->token->is_pending = false;
    if (trouble && derived->is_remote)
        home_complain("watching this node alone, for want of a secret or a ROLLCALL_TOKEN",
                      trouble);
    derived->on_settled(derived->context);
}

static void on_read(void *context)
{
    struct derived_token *derived = context;
    if (derived->has_secret)
        replace_text(&derived->token->value,
                     proof_derive_token(derived->secret, derived->job, derived->job_uid).hex);
    settle(derived, derived->has_secret ? NULL : derived->problem.detail);
}

static void on_deadline(void *derived)
{
    settle(derived, "the home directory does not answer");
}

struct derived_token *derived_token_new(struct event_base *loop, struct token *token,
                                        const struct placement *placement,
                                        void (*on_settled)(void *), void *context)
{
    AUTO_FREE char *folder = home_config_folder();
    if (!folder)
        return NULL;
    struct derived_token *derived = xmalloc(sizeof *derived);
    *derived = (struct derived_token){token,
                                      xstrdup(placement->job),
                                      xstrdup(placement->job_uid),
                                      placement_is_remote(placement),
                                      worker_new(loop),
                                      .on_settled = on_settled,
                                      .context = context};
    token->is_derived = token->is_pending = true;
    timer_init(&derived->deadline, loop, on_deadline, derived);
    timer_start(&derived->deadline, HOME_PATIENCE);
    worker_start(derived->worker, read_secret, on_read, derived);
    return derived;
}

void derived_token_free(struct derived_token *derived)
{
    if (!derived)
        return;
    timer_free(&derived->deadline);
    if (!worker_free(derived->worker))
        return;
    free(derived->job);
    free(derived->job_uid);
    free(derived);
}
