#include "roster/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"

bool chief_flag_is_none(const char *text)
{
    return text && strcasecmp(text, "none") == 0;
}

bool chief_flag_check(const char *text, struct error *err)
{
    struct endpoint at;
    return !text || chief_flag_is_none(text) ||
           (endpoint_parse(text, &at, err) && *at.host && at.port) ||
           fail(err, ERR_MALFORMED, "--chief: expected HOST:PORT or none, got \"%s\"", text);
}

static bool find_rank(struct placement *placement, const struct task *task, struct error *err)
{
    if (task->data_service.is_reader || task->data_service.is_dispatcher)
        return fail(err, ERR_NOT_FOUND, "the role %s is no member", task->role);
    bool is_process = task->rank != UNKNOWN && task->world_size != UNKNOWN;
    long rank = is_process ? task->rank : task->node_rank;
    long count = is_process ? task->world_size : task->num_nodes;
    if (count == UNKNOWN || rank == UNKNOWN)
        return task_fail_unknown(task, count == UNKNOWN ? "num_nodes" : "node_rank", err);
    if (count > MAX_HOSTS)
        return fail(err, ERR_NOT_FOUND, "it may have %d members, and the job has %ld", MAX_HOSTS,
                    count);
    placement->is_process = is_process;
    placement->rank = (size_t)rank;
    placement->expected = (size_t)count;
    return true;
}

static bool find_chief(struct placement *placement, const struct task *task, const char *chief_flag,
                       int own_port, struct error *err)
{
    placement->chief = (struct endpoint){"127.0.0.1", -1};
    if (chief_flag) {
        endpoint_parse(chief_flag, &placement->chief, err);
    } else if (task->num_nodes != 1 && placement->expected > 1) {
        if (!task->coordinator_host) {
            task_fail_unknown(task, "coordinator_host", err);
            return fail_within(err, "there is no --chief, and ");
        }
        snprintf(placement->chief.host, sizeof placement->chief.host, "%s", task->coordinator_host);
    }
    if (placement->chief.port < 0)
        placement->chief.port = own_port                       ? own_port
                                : task->roster_port != UNKNOWN ? (int)task->roster_port
                                                               : DEFAULT_PORT;
    return true;
}

static void take_names(struct placement *placement, const struct task *task)
{
    placement->job = xstrdup(task->job);
    placement->job_uid = xstrdup(task->job_uid);
    placement->host = xstrdup(task->host);
    placement->node = xstrdup(task->node);
    placement->node_rank = (int)task->node_rank;
    placement->local_rank = task->local_rank == UNKNOWN ? 0 : (int)task->local_rank;
    if (task->coordinator_port != UNKNOWN) {
        struct buf address = {0};
        buf_add_endpoint(&address, task->coordinator_host ? task->coordinator_host : "",
                         (int)task->coordinator_port);
        placement->coordinator = buf_take(&address);
    }
    AUTO_FREE char *pod =
        xasprintf("%s %s", task->host ? task->host : "", task->pod_uid ? task->pod_uid : "");
    placement->pod_fingerprint = text_hash(pod, strlen(pod)) >> 11; /* exact in any JSON parser */
}

bool placement_find(struct placement *placement, const struct task *task, const char *chief_flag,
                    int own_port, struct error *err)
{
    *placement = (struct placement){0};
    if (!find_rank(placement, task, err) || !find_chief(placement, task, chief_flag, own_port, err))
        return false;
    take_names(placement, task);
    return true;
}

void placement_free(struct placement *placement)
{
    free(placement->job);
    free(placement->job_uid);
    free(placement->coordinator);
    free(placement->host);
    free(placement->node);
    *placement = (struct placement){0};
}

bool placement_equal(const struct placement *a, const struct placement *b)
{
    bool has_same_chief =
        !a->rank || (text_equal(a->chief.host, b->chief.host) && a->chief.port == b->chief.port);
    return text_equal(a->job, b->job) && text_equal(a->job_uid, b->job_uid) && a->rank == b->rank &&
           a->expected == b->expected && has_same_chief;
}

bool placement_is_remote(const struct placement *placement)
{
    return placement->expected > 1 && !host_is_loopback(placement->chief.host);
}
