/* A Volcano Job. Its svc plugin lists each task's hosts, as JOB-TASK-I.JOB, in VC_TASK_HOSTS. */
#include <ctype.h>

#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

enum { MAX_TASKS = 256 };

/* The tasks that Volcano's framework plugins count as nodes, in rank order. */
static const char *const node_tasks[] = {"chief", "master", "worker"};

bool is_volcano(struct detection *d)
{
    return lookup(d, "VC_TASK_INDEX") || lookup(d, "VK_TASK_INDEX") ||
           lookup(d, "volcano.sh/job-name");
}

static const char *task_variable(struct detection *d, const char *task, const char *suffix)
{
    char *name = arena_printf(d->arena, "VC_%s%s", task, suffix);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return name;
}

/* No variable names the pod's own task, but one of the lists has its host name. */
static void find_own_task(struct detection *d, const char *name, const char *task)
{
    struct facts *f = &d->facts;
    const char *host = f->host.text;
    char *role = arena_strdup(d->arena, task);
    for (char *at = role; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    const char *job =
        before_suffix(d, before_ordinal(d, host), arena_printf(d->arena, "-%s", role));
    const char *hosts = lookup(d, name);
    if (!job || !hosts || !strstr(hosts, arena_printf(d->arena, "%s.%s", host, job)))
        return;
    set_role(d, role, name);
    set_text(d, &f->job, job, name);
}

/* Returns how many tasks the job has, and adds up their pods. */
static size_t survey_tasks(struct detection *d, uint64_t *pods)
{
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)d->inputs->env, name, value) {
        const char *task = before_suffix(d, text_after(name, "VC_"), "_NUM");
        if (!task)
            continue;
        if (++count > MAX_TASKS) {
            reject(d, "VC_*_NUM", "expected at most %d tasks", MAX_TASKS);
            break;
        }
        uint64_t size;
        *pods += text_to_uint(lookup(d, name) ? lookup(d, name) : "", MAX_HOSTS, &size) ? size : 0;
        find_own_task(d, task_variable(d, task, "_HOSTS"), task);
    }
    return count;
}

static void rank_tasks(struct detection *d, const char *const *tasks, size_t task_count)
{
    struct facts *f = &d->facts;
    struct host_list peers = {0};
    const char *count_source = NULL, *peers_source = NULL;
    long nodes = 0;
    bool is_node = false;
    for (size_t i = 0; i < task_count; i++) {
        const char *name = task_variable(d, tasks[i], "_NUM");
        long count = lookup_number(d, name, 0, MAX_HOSTS);
        if (count <= 0)
            continue;
        if (has_role(d, tasks[i])) {
            is_node = true;
            if (f->index.number >= count)
                reject(d, f->index.source, "index %ld is out of range: %s is %ld", f->index.number,
                       name, count);
            if (f->index.source)
                set_number(&f->node_rank, nodes + f->index.number, f->index.source);
        }
        nodes += count;
        count_source = name;
        peers_source = task_variable(d, tasks[i], "_HOSTS");
        struct host_list hosts = lookup_hosts(d, peers_source);
        if (hosts.count && (long)hosts.count != count)
            reject(d, name, "gives %ld nodes, but %s lists %zu", count, peers_source, hosts.count);
        add_hosts(d, peers_source, hosts, &peers);
    }
    if (!nodes)
        return;
    f->is_not_a_node = f->role.source && !is_node && !f->node_rank.source;
    set_number(&f->num_nodes, nodes, count_source);
    /* The lists can be turned off, and the pytorch plugin can be told to count other tasks. */
    if (want(d, &f->peers, peers_source) && (long)peers.count == f->num_nodes.number)
        set_peers(d, peers, peers_source);
}

/* Such a task must hold nodes too, and nothing says where they rank. */
static bool is_led_by_other_task(struct detection *d)
{
    const char *job = d->facts.job.text, *leader = first_label(d, d->facts.coordinator_host.text);
    const char *task =
        job && leader ? before_ordinal(d, text_after(leader, arena_printf(d->arena, "%s-", job)))
                      : NULL;
    for (size_t i = 0; task && i < COUNT_OF(node_tasks); i++)
        if (text_equal(task, node_tasks[i]))
            return false;
    return task;
}

void read_volcano(struct detection *d)
{
    struct facts *f = &d->facts;
    take_role(d, "volcano.sh/task-spec");
    take_rank(d, &f->index, "VC_TASK_INDEX");
    take_rank(d, &f->index, "VK_TASK_INDEX");
    take_rank(d, &f->index, "volcano.sh/task-index");
    uint64_t pods = 0;
    size_t task_count = survey_tasks(d, &pods);
    if (lookup(d, "TF_CONFIG")) {
        read_tf_config(d);
        return;
    }
    if (lookup(d, "MASTER_ADDR")) {
        take_coordinator(d, "MASTER_ADDR");
        take_port(d, "MASTER_PORT");
        /* The plugin counts pods. More than there are is a user's own count of processes. */
        if (!pods || lookup_number(d, "WORLD_SIZE", 1, MAX_PROCESSES) <= (long)pods) {
            take_rank(d, &f->node_rank, "RANK");
            take_count(d, &f->num_nodes, "WORLD_SIZE");
        }
    }
    take_torchrun_options(d);
    if (task_count == 1 && f->role.source)
        rank_tasks(d, &f->role.text, 1);
    else if (lookup(d, "VC_WORKER_NUM") && !is_led_by_other_task(d))
        rank_tasks(d, node_tasks, COUNT_OF(node_tasks));
}
