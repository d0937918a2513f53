/* What a member tells the chief. Each check-in says everything, so a new chief needs only one. */
#pragma once

#include "base/error.h"
#include "roster/roster.h"

/* The text and JSON are borrowed. */
struct check_in {
    const char *job, *host;
    size_t expected, rank;
    int node_rank, local_rank, pid;

    uint64_t instance;        /* this process */
    uint64_t pod_fingerprint; /* this pod or task, across restarts */
    uint64_t sequence;        /* two connections may deliver out of order */
    uint64_t work_generation; /* goes up each time that work starts */
    bool is_embedded;         /* it lives in `rollcall run`, and so cannot outlive its work */

    enum member_state state; /* present, finished, failed or left */
    struct exit_status exit_status;
    const char *detail;
    uint64_t ended_ago; /* so that the chief can date it by its own clock */

    int64_t step; /* negative if none */
    bool has_progress;
    uint64_t progress_ago;
    json_t *progress; /* a progress body that the chief has not had yet, or NULL */

    /* What the member knows already. */
    uint64_t chief_instance, broadcast_revision;
    struct failure first_failure;
    bool is_watching; /* it wants every member's row */
    uint64_t rows_revision;

    uint64_t hold; /* the longest that the chief may keep its answer back */
};

void check_in_to_json(struct buf *out, const struct check_in *check_in);
bool check_in_from_json(json_t *json, struct check_in *check_in, struct error *err);
