#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"
#include "cli.h"

/* The sidecar is asked in slices, so that there is something to show in between. */
#define SLICE SECOND
#define GRACE (5 * SECOND)
#define RETRY_PAUSE (100 * MILLISECOND)
#define REMINDER_INTERVAL (30 * SECOND)

enum wait_outcome { WAIT_DONE, WAIT_TIMED_OUT, WAIT_REFUSED };

/* Says what is still missing whenever that changes. A sidecar that is starting is waited for too.
 */
static enum wait_outcome wait_for(struct remote *remote, const char *conditions, uint64_t timeout)
{
    uint64_t deadline = clock_steady() + timeout, told_at = 0;
    AUTO_FREE char *told = NULL;
    for (uint64_t left = timeout;;) {
        uint64_t slice = left < SLICE ? left : SLICE;
        AUTO_FREE char *path =
            xasprintf("/v1/wait?for=%s&timeout=%" PRIu64 "ms", conditions, slice / MILLISECOND);
        if (remote_call(remote, (struct client_request){.path = path, .timeout = slice + GRACE}))
            return WAIT_DONE;
        if (remote->status && remote->status < 500)
            return WAIT_REFUSED;
        if (remote->status != ERR_TIMEOUT)
            remote_pause(remote, RETRY_PAUSE);

        uint64_t now = clock_steady();
        if (now + MILLISECOND >= deadline)
            return WAIT_TIMED_OUT;
        left = deadline - now;
        if (!text_equal(told, remote->reason) || now - told_at >= REMINDER_INTERVAL) {
            print_error("%s", remote->reason);
            replace_text(&told, remote->reason);
            told_at = now;
        }
    }
}

static int wait_and_report(struct remote *remote, const struct options *options)
{
    AUTO_BUF struct buf conditions = {0};
    for (size_t i = 0; i < options->operands.count; i++) {
        buf_puts(&conditions, i ? "," : "");
        percent_encode(&conditions, options->operands.items[i], ",");
    }
    enum wait_outcome outcome = wait_for(remote, buf_text(&conditions), options->timeout);
    if (outcome == WAIT_DONE)
        return EXIT_SUCCESS;
    print_error("%s%s", outcome == WAIT_TIMED_OUT ? "--timeout ran out: " : "", remote->reason);
    return EXIT_FAILURE;
}

int wait_main(struct options *options)
{
    struct remote remote;
    struct error err;
    int status = remote_open(&remote, remote_config_of(options), &err)
                     ? wait_and_report(&remote, options)
                     : exit_with(&err);
    remote_close(&remote);
    return status;
}
