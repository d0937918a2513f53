#include <stdio.h>
#include <strings.h>

#include "base/limits.h"
#include "membership.h"

static bool is_none(const char *chief)
{
    return chief && strcasecmp(chief, "none") == 0;
}

bool chief_flag_check(const char *text, struct error *err)
{
    struct endpoint at;
    return !text || is_none(text) || (endpoint_parse(text, &at, err) && *at.host && at.port) ||
           fail(err, ERR_MALFORMED, "--chief: expected HOST:PORT or none, got \"%s\"", text);
}

static bool find_rank(struct seat *seat, const struct task *task, struct error *err)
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
    seat->job = (char *)task->job;
    seat->rank = (size_t)rank;
    seat->expected = (size_t)count;
    return true;
}

static bool find_chief(struct seat *seat, const struct task *task, const struct config *config,
                       int own_port, struct error *err)
{
    seat->chief = (struct endpoint){"127.0.0.1", -1};
    if (config->chief) {
        endpoint_parse(config->chief, &seat->chief, err);
    } else if (task->num_nodes != 1 && seat->expected > 1) {
        if (!task->coordinator_host) {
            task_fail_unknown(task, "coordinator_host", err);
            return fail_within(err, "there is no --chief, and ");
        }
        snprintf(seat->chief.host, sizeof seat->chief.host, "%s", task->coordinator_host);
    }
    if (seat->chief.port < 0)
        seat->chief.port = own_port                       ? own_port
                           : task->roster_port != UNKNOWN ? (int)task->roster_port
                                                          : DEFAULT_PORT;
    return true;
}

bool seat_find(struct seat *seat, const struct identity *identity, int own_port, struct error *err)
{
    if (is_none(identity->config->chief))
        return fail(err, ERR_NOT_FOUND, "there is no roster: --chief is none");
    const struct task *task = identity_task(identity, err);
    return (task && find_rank(seat, task, err) &&
            find_chief(seat, task, identity->config, own_port, err)) ||
           fail_within(err, "there is no roster: ");
}

bool seat_is_remote(const struct seat *seat)
{
    return seat->expected > 1 && !host_is_loopback(seat->chief.host);
}
