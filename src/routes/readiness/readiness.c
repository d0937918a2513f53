#include "routes/readiness/readiness.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "conditions.h"

#define REPORT_INTERVAL (10 * SECOND)
/* Waiters who come this close together share one look at an open port. */
#define FRESH_ENOUGH (100 * MILLISECOND)

struct readiness {
    struct readiness_sources sources;
    struct prober *prober;
    struct hold_queue waits;
    struct timer report;
};

static void report_wait(struct http_request *request, void *context)
{
    unsigned *reported = context;
    struct checks unreported = *(const struct checks *)request->state;
    unreported.wanted &= ~*reported;
    *reported |= unreported.wanted;
    AUTO_BUF struct buf why = {0};
    if (!checks_hold(&unreported, &why))
        log_info("still waiting for %s", buf_text(&why));
}

static void report_waits(void *context)
{
    struct readiness *readiness = context;
    unsigned reported = 0;
    hold_queue_each(&readiness->waits, report_wait, &reported);
    if (reported)
        timer_start(&readiness->report, REPORT_INTERVAL);
}

static void on_port_open(void *readiness)
{
    readiness_review(readiness);
}

struct readiness *readiness_new(struct resolver *resolver, struct readiness_sources sources)
{
    struct readiness *readiness = xcalloc(1, sizeof *readiness);
    readiness->sources = sources;
    readiness->prober = prober_new(resolver, on_port_open, readiness);
    hold_queue_init(&readiness->waits, resolver_loop(resolver));
    timer_init(&readiness->report, resolver_loop(resolver), report_waits, readiness);
    return readiness;
}

void readiness_free(struct readiness *readiness)
{
    timer_free(&readiness->report);
    hold_queue_free(&readiness->waits);
    prober_free(readiness->prober);
    free(readiness);
}

void readiness_review(struct readiness *readiness)
{
    hold_queue_review(&readiness->waits);
}

bool readiness_check(struct readiness *readiness, const struct target *target, struct error *err)
{
    unsigned wanted, failing = 0;
    if (!conditions_parse(target, &wanted, err))
        return false;
    for (unsigned bit = 1; bit <= wanted; bit <<= 1) {
        struct checks checks;
        if (!checks_start(&checks, &readiness->sources, readiness->prober, wanted & bit, 0, false,
                          err) ||
            !checks_hold(&checks, NULL))
            failing |= bit;
        checks_free(&checks);
    }
    if (!failing)
        return true;
    AUTO_BUF struct buf names = {0};
    conditions_name(&names, failing);
    return fail(err, ERR_UNAVAILABLE, "not ready: %s", buf_text(&names));
}

static void free_checks(void *checks)
{
    checks_free(checks);
}

static bool facts_changed(const struct checks *checks)
{
    return checks->identity_revision != identity_revision(checks->sources->identity);
}

static bool wait_is_over(struct http_request *request)
{
    return facts_changed(request->state) || checks_hold(request->state, NULL);
}

static bool prepare_wait(struct readiness *readiness, struct http_request *request,
                         struct error *err)
{
    if (request->state && !facts_changed(request->state))
        return true;
    unsigned wanted;
    if (!conditions_parse(&request->target, &wanted, err))
        return false;
    if (!wanted)
        return fail(err, ERR_MALFORMED, "for: expected a condition, such as for=coordinator");
    if (!request->state)
        request->state = arena_alloc(&request->arena, sizeof(struct checks));
    request->free_state = free_checks;
    checks_free(request->state);
    return checks_start(request->state, &readiness->sources, readiness->prober, wanted,
                        clock_steady() - FRESH_ENOUGH, request->may_write, err);
}

bool readiness_wait(struct readiness *readiness, struct http_request *request, uint64_t timeout,
                    bool *is_over, struct error *err)
{
    if (!prepare_wait(readiness, request, err))
        return false;
    const struct checks *checks = request->state;
    *is_over = checks_hold(checks, NULL);
    if (*is_over)
        return true;

    /* Even a caller with no time to spare is owed one look at each port. */
    if (!timeout && checks->port_count)
        timeout = FRESH_ENOUGH;
    if (timeout && !request->hold_expired) {
        if (!readiness->report.due)
            timer_start(&readiness->report, REPORT_INTERVAL);
        return http_hold(request, &readiness->waits, timeout, wait_is_over, err);
    }
    AUTO_BUF struct buf why = {0};
    checks_hold(checks, &why);
    return fail(err, ERR_TIMEOUT, "still waiting for %s", buf_text(&why));
}
