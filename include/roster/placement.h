/* Where a task stands in its job's roster, as the task and the flags have it. */
#pragma once

#include "base/endpoint.h"
#include "task/task.h"

struct placement {
    char *job, *job_uid, *coordinator, *host, *node; /* each may be NULL */
    size_t rank, expected;
    struct endpoint chief;
    int node_rank, local_rank;
    uint64_t pod_fingerprint; /* what a restart keeps, and a replacement does not */
    bool is_process;          /* each member is one rank of the framework, and not a node */
    bool is_embedded;         /* for the caller to set */
};

/*
 * Fails with the reason if this task is in no roster. `chief_flag` may be NULL, and `own_port` is 0
 * unless every member can be taken to have it. Call placement_free() either way.
 */
bool placement_find(struct placement *placement, const struct task *task, const char *chief_flag,
                    int own_port, struct error *err);

void placement_free(struct placement *placement);

/* Whether both are the same rank of the same roster. */
bool placement_equal(const struct placement *a, const struct placement *b);

/* Whether check-ins would have to cross hosts, which takes a token. */
bool placement_is_remote(const struct placement *placement);

bool chief_flag_check(const char *text, struct error *err);

/* Whether --chief turns the roster off. */
bool chief_flag_is_none(const char *text);
