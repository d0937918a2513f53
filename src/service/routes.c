/* Every route. api/openapi.json describes the same ones, and a test compares the two. */
#include "internal.h"

#define RUN "/v1/runs/{id}"
#define ATTEMPT RUN "/attempts/{attempt_id}"

#define READ(pattern, level, query, handler, version)                                              \
    {                                                                                              \
        "GET", pattern, ACCESS_##level, query, handler, version, false                             \
    }
#define WRITE(method, pattern, query, handler)                                                     \
    {                                                                                              \
        method, pattern, ACCESS_PRIVATE, query, handler, NULL, false                               \
    }

/* The first match wins. */
const struct route service_routes[] = {
    READ("/livez", OPEN, NULL, get_live, fixed_version),
    READ("/healthz", OPEN, NULL, get_live, fixed_version),
    READ("/readyz", OPEN, "for", get_ready, ready_version),
    READ("/v1/wait", PRIVATE, "for timeout", get_wait, NULL),

    READ("/v1/task", PUBLIC, "wait", get_task, identity_version),
    WRITE("POST", "/v1/task", "", post_task),
    WRITE("POST", "/v1/task/exit", "", post_exit),
    WRITE("POST", "/v1/task/progress", "", post_task_progress),
    WRITE("POST", "/v1/task/attach", "", post_attach),
    READ("/v1/task/{field...}", PUBLIC, "wait", get_task, identity_version),
    READ("/v1/env/{target}", PRIVATE, "format", get_env, identity_version),

    READ("/v1/addresses", PRIVATE, ADDRESS_QUERY, get_addresses, identity_version),
    READ("/v1/addresses/release", PRIVATE, RELEASE_QUERY, get_addresses, identity_version),
    READ("/v1/addresses/pool", PRIVATE, POOL_QUERY, get_addresses, identity_version),
    READ("/v1/addresses/{field...}", PRIVATE, ADDRESS_QUERY, get_addresses, identity_version),

    READ("/v1/roster", PUBLIC, "wait", get_roster, roster_version),
    WRITE("POST", "/v1/roster/check-in", "", post_check_in),

    READ("/v1/runs", PUBLIC, "status limit after wait", get_runs, store_version),
    WRITE("POST", "/v1/runs", "lease", post_run),
    READ(RUN, PRIVATE, "format wait", get_run, run_version),
    WRITE("PUT", RUN, "lease", put_run),
    WRITE("DELETE", RUN, "", delete_run),
    WRITE("POST", RUN "/status", "", post_run_status),
    READ(RUN "/history", PRIVATE, "wait", get_history, history_version),
    READ(RUN "/progress", PRIVATE, "wait", get_progress, progress_version),
    WRITE("POST", RUN "/progress", "", post_progress),
    WRITE("POST", RUN "/attempts", "", post_attempt),
    READ(ATTEMPT, PRIVATE, "format wait", get_attempt, attempt_version),
    WRITE("PUT", ATTEMPT, "", put_attempt),
    WRITE("POST", ATTEMPT "/status", "", post_attempt_status),

    READ("/v1/snapshot", PRIVATE, "format wait", get_snapshot, snapshot_version),
    {"POST", "/v1/snapshot", ACCESS_PRIVATE, "", post_snapshot, .takes_import = true},
    READ("/api/train/v2/runs/v1", PRIVATE, "wait", get_ray_runs, records_version),

    READ("/metrics", PUBLIC, NULL, get_metrics, NULL),
    READ("/openapi.json", PRIVATE, NULL, get_openapi, fixed_version),
    READ("/", OPEN, NULL, get_page, fixed_version),
    READ("/page/{file}", OPEN, NULL, get_page, fixed_version),
};

const size_t service_route_count = COUNT_OF(service_routes);
