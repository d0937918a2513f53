/* Counts over all runs: by machine, by namespace, and by recent outcome. Each is in the arena. */
#pragma once

#include "runs/store.h"

/* Which runs count: those of a team, or of all if that is NULL, from some time on. */
struct tally_scope {
    const struct store *store;
    const char *team;
    uint64_t since_ns;
};

struct node_tally {
    const char *node;
    size_t jobs_blamed, jobs_run;
    uint64_t kinds; /* a bit for each kind of cause */
    uint64_t last_ns;
};

/* The machines that causes since then were on, worst first. */
struct node_tally *tally_nodes(struct tally_scope scope, struct arena *arena, size_t *count);

struct namespace_tally {
    const char *namespace; /* "" for none */
    size_t runs, runs_in_status[RUN_STATUSES], stalled;
    bool has_pushed_runs;
};

/* The largest first. */
struct namespace_tally *tally_namespaces(struct tally_scope scope, struct arena *arena,
                                         size_t *count);

bool tally_has_pushed_runs(const struct namespace_tally *rows, size_t count);

#define OTHERS "(others)"

struct outcome_tally {
    const char *namespace, *job; /* either is OTHERS where there were too many to list */
    int outcome, kind;           /* a kind of 0 is none */
    size_t runs;
    uint64_t namespace_term, job_term;
};

/* The pushed runs that failed or ended since then. There are a few hundred rows at most. */
struct outcome_tally *tally_outcomes(const struct store *store, uint64_t since_ns,
                                     struct arena *arena, size_t *count);
