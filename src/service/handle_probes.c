/* /livez, /healthz, /readyz and /v1/wait. */
#include "base/clock.h"
#include "base/log.h"
#include "conditions.h"

#define DEFAULT_WAIT (60 * SECOND)
#define REPORT_INTERVAL (10 * SECOND)
/* Waiters who come this close together share one look at an open port. */
#define FRESH_ENOUGH (100 * MILLISECOND)

static bool reply_ok(struct http_request *request)
{
    return http_reply_static(request, TYPE_TEXT, "ok\n", 3);
}

uint64_t fixed_version(UNUSED struct http_request *request)
{
    return 1;
}

bool get_live(struct http_request *request, UNUSED struct error *err)
{
    return reply_ok(request);
}

uint64_t ready_version(struct http_request *request)
{
    return !request->target.query_count;
}

/* Anyone may ask, so the answer names conditions and nothing else. */
bool get_ready(struct http_request *request, struct error *err)
{
    unsigned wanted, failing = 0;
    if (!conditions_parse(&request->target, &wanted, err))
        return false;
    for (unsigned bit = 1; bit <= wanted; bit <<= 1) {
        struct checks checks;
        if (!checks_start(&checks, service_of(request), wanted & bit, 0, err) ||
            !checks_hold(&checks, NULL))
            failing |= bit;
        checks_free(&checks);
    }
    if (!failing)
        return reply_ok(request);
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
    return checks->identity_version != checks->service->identity.version;
}

static bool wait_is_over(struct http_request *request)
{
    return facts_changed(request->state) || checks_hold(request->state, NULL);
}

static bool prepare_wait(struct http_request *request, struct error *err)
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
    return checks_start(request->state, service_of(request), wanted, clock_steady() - FRESH_ENOUGH,
                        err);
}

bool get_wait(struct http_request *request, struct error *err)
{
    struct service *service = service_of(request);
    uint64_t timeout = DEFAULT_WAIT;
    if (!http_query_duration(request, "timeout", &timeout, err) || !prepare_wait(request, err))
        return false;
    const struct checks *checks = request->state;
    if (checks_hold(checks, NULL)) {
        checks_release(checks);
        return reply_ok(request);
    }

    /* Even a caller with no time to spare is owed one look at each port. */
    if (!timeout && checks->port_count)
        timeout = FRESH_ENOUGH;
    if (timeout && !request->hold_expired) {
        if (!service->wait_report.due)
            timer_start(&service->wait_report, REPORT_INTERVAL);
        return http_hold(request, &service->waits, timeout, wait_is_over, err);
    }
    AUTO_BUF struct buf why = {0};
    checks_hold(checks, &why);
    return fail(err, ERR_TIMEOUT, "still waiting for %s", buf_text(&why));
}

static void report_wait(struct http_request *request, void *context)
{
    unsigned *reported = context;
    struct checks news = *(const struct checks *)request->state;
    news.wanted &= ~*reported;
    *reported |= news.wanted;
    AUTO_BUF struct buf why = {0};
    if (!checks_hold(&news, &why))
        log_info("still waiting for %s", buf_text(&why));
}

void report_waits(void *context)
{
    struct service *service = context;
    unsigned reported = 0;
    hold_queue_each(&service->waits, report_wait, &reported);
    if (reported)
        timer_start(&service->wait_report, REPORT_INTERVAL);
}
