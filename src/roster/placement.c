#include "roster/placement.h"

#include <stdio.h>
#include <strings.h>

#include "base/limits.h"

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
    placement->job = (char *)task->job;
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

bool placement_find(struct placement *placement, const struct task *task, const char *chief_flag,
                    int own_port, struct error *err)
{
    return find_rank(placement, task, err) &&
           find_chief(placement, task, chief_flag, own_port, err);
}

bool placement_is_remote(const struct placement *placement)
{
    return placement->expected > 1 && !host_is_loopback(placement->chief.host);
}
