/* Volcano's Job. Its svc plugin names the pods, and tells each of them the size of every task. */
#include "base/text.h"
#include "kinds.h"

static bool has_plugin(const struct node *plugins, const char *name)
{
    /* A plugin with no arguments may be null, which counts as absent everywhere else. */
    for (size_t i = 0; plugins && i < plugins->count; i += 2)
        if (text_equal(text_of(plugins->items[i]), name))
            return true;
    return false;
}

static bool is_ranked_task(struct editor *e, const struct node *tasks, struct node *task)
{
    const char *name = find_text(e, task, "name");
    return tasks->count == 1 || (find_item(e, tasks, "name", "worker") &&
                                 (text_equal(name, "worker") || text_equal(name, "master") ||
                                  text_equal(name, "chief")));
}

void plan_volcano_job(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    const struct node *plugins = node_find(e, spec, "plugins", MAPPING);
    struct node *tasks = node_edit(e, spec, "tasks", SEQUENCE);
    if (!tasks->count)
        refuse_at(e, spec->line, "expected tasks");
    /* Under mpirun, the workers' commands are only sshd. */
    bool has_ranks = (has_plugin(plugins, "svc") || has_plugin(plugins, "pytorch") ||
                      has_plugin(plugins, "tensorflow")) &&
                     !has_plugin(plugins, "ssh") && !has_plugin(plugins, "mpi");
    for (size_t i = 0; i < tasks->count && !e->failed; i++) {
        struct node *task = edit_item(e, tasks, tasks->items[i]);
        bool is_ranked = has_ranks && is_ranked_task(e, tasks, task);
        struct pod *pod = open_training_pod(job, task, "template", is_ranked);
        if (pod && is_ranked)
            refuse_readiness_probe(pod, "Volcano gives an unready pod no name; remove it");
        else if (pod)
            pod_stand_alone(pod);
    }
}
