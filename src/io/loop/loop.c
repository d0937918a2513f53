#include "io/loop/loop.h"

#include "base/log.h"

static void log_from_libevent(int severity, const char *message)
{
    if (severity >= EVENT_LOG_WARN)
        log_warn("libevent: %s", message);
}

struct event_base *loop_new(void)
{
    event_set_log_callback(log_from_libevent);
    struct event_config *config = must(event_config_new());
    /* Held requests need epoll, whatever EVENT_NOEPOLL was set for. */
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = must(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}
