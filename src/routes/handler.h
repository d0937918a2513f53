/* What the files of routes share. */
#pragma once

#include <jansson.h>

#include "routes/routes.h"

#define READ(pattern, level, query, handler, version)                                              \
    {                                                                                              \
        "GET", pattern, ACCESS_##level, query, handler, version, false, NULL                       \
    }
#define WRITE(method, pattern, query, handler)                                                     \
    {                                                                                              \
        method, pattern, ACCESS_PRIVATE, query, handler, NULL, false, NULL                         \
    }

/* A write whose answer depends on the disk; durable.h has the guards. */
#define GUARDED(guard, method, pattern, query, handler)                                            \
    {                                                                                              \
        method, pattern, ACCESS_PRIVATE, query, handler, NULL, false, guard                        \
    }

extern const struct route_table probe_routes, task_routes, workload_routes, address_routes,
    roster_routes, diagnosis_routes, run_routes, attempt_routes, progress_routes, export_routes,
    import_routes, push_routes, fleet_routes, metric_routes, openapi_routes, page_routes;

static inline struct route_context *context_of(const struct http_request *request)
{
    return request->context;
}

/* The version of an answer that never changes. */
uint64_t fixed_version(struct http_request *request);

/* The version of an answer that follows from the task. */
uint64_t task_version(struct http_request *request);
