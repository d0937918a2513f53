/* Every route. api/openapi.json describes the same ones, and a test compares the two. */
#pragma once

#include "collector/rate_limit.h"
#include "io/http/server.h"

/* What handlers may reach. Each file of routes includes the headers of the few that it uses. */
struct route_context {
    struct identity *identity;
    struct membership *membership;
    struct readiness *readiness;
    struct store *store;
    struct lease_timer *leases;
    struct state_dir *state_dir; /* NULL without --state-dir */
    struct follower *follower;   /* NULL without --follow */
    struct transfers *transfers;
    struct http_server *server;
    struct notifier *notifier; /* NULL without --notify */

    /* Requests that wait for the disk, an import or an export. Its owner has it reviewed. */
    struct hold_queue *storage_holds;
    struct export_job *export; /* the one that is being made, or NULL */

    bool has_push_token;
    struct rate_limit push_rates;
    uint64_t pushes_without_room;

    uint64_t page_seen_at; /* when the status page last asked how the job is, on the steady clock */
    uint64_t started_ns;
    uint64_t skipped_fields; /* by imports */
};

struct route_table {
    const struct route *routes;
    size_t count;
};

/* The tables of all resources, end to end. The first match wins. */
struct route_table routes_all(void);
