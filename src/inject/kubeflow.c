/* Kubeflow's kinds. Their operators tell the training container its place, and `run` hands it on.
 */
#include "base/text.h"
#include "kinds.h"

/* The operator gives each pod a Service of its own. */
void plan_pytorchjob(struct job *job, struct node *spec)
{
    static const char *const roles[] = {"Master", "Worker", "master", "worker"};
    struct editor *e = job->e;
    if (node_get(e, spec, "elasticPolicy"))
        refuse_at(e, line_of(e, spec, "elasticPolicy"),
                  "an elastic job's pods have no ranks until torchrun deals them out" TO_SKIP);
    struct node *replicas = node_edit(e, spec, "pytorchReplicaSpecs", MAPPING);
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (!node_get(e, replicas, roles[i]))
            continue;
        struct node *replica = node_edit(e, replicas, roles[i], MAPPING);
        struct pod *pod = open_training_pod(job, replica, true);
        if (!pod)
            refuse_at(e, replica->line,
                      "the other pods would wait for these; disable the whole job");
        else if (found++ == 0) /* Rank 0's name is the only one that is looked up. */
            refuse_readiness_probe(pod, "the operator gives an unready pod no name; remove it");
    }
    if (!found)
        refuse_at(e, line_of(e, spec, "pytorchReplicaSpecs"),
                  "expected pytorchReplicaSpecs, with a Master or a Worker");
}

/* Trainer finds the training pods by a label, and its first releases by their name. */
static struct node *find_trainer_step(struct editor *e, const struct node *replicated)
{
    for (size_t i = 0; i < length_of(replicated); i++) {
        const struct node *labels =
            node_find(e, replicated->items[i], "template.metadata.labels", MAPPING);
        if (text_equal(text_of(node_get(e, labels, "trainer.kubeflow.org/trainjob-ancestor-step")),
                       "trainer"))
            return replicated->items[i];
    }
    return find_item(e, replicated, "name", "node");
}

/* Trainer compares this command with the TrainJob's exactly, and then completes it. */
static bool is_torchtune(struct editor *e, struct node *container)
{
    const struct node *command = node_find(e, container, "command", SEQUENCE);
    return length_of(command) >= 2 && text_equal(text_of(command->items[0]), "tune") &&
           text_equal(text_of(command->items[1]), "run");
}

static void note_runtime_limits(struct pod *pod, struct node *policy)
{
    struct job *job = pod->job;
    struct editor *e = job->e;
    /* The runtime's own numNodes is only a default, which each TrainJob may replace. */
    if (!node_get(e, policy, "torch") && !node_get(e, policy, "jax") &&
        !sidecar_has_flag(pod, "num-nodes"))
        note_at(e, line_of(e, job->object, "spec.mlPolicy"),
                "only mlPolicy's torch and jax tell the pods their count, so nothing waits or "
                "reports; pass --num-nodes, if all its TrainJobs have the same");
    if (node_get(e, pod->sidecar, "restartPolicy"))
        return;
    note_at(
        e, pod->trainer->line,
        "a TrainJob's spec.trainer.command replaces this container's, so start any such command "
        "with [" RUN_PREFIX "]");
    if (text_equal(job->kind->name, "ClusterTrainingRuntime") &&
        !job->injection->config->token_secret)
        note_at(
            e, job->object->line,
            "its Secret goes into one namespace only; for TrainJobs in others, make a Secret in "
            "each and pass --token-secret");
}

/* Trainer makes a JobSet of this template for each TrainJob. */
void plan_runtime(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *policy = node_find(e, job->object, "spec.mlPolicy", MAPPING);
    if (node_get(e, policy, "mpi"))
        refuse_at(e, line_of(e, policy, "mpi"),
                  "mpirun starts its ranks, and not the pods' commands" TO_SKIP);
    struct node *replicated = node_edit(e, spec, "replicatedJobs", SEQUENCE);
    struct node *step = find_trainer_step(e, replicated);
    if (!step) {
        refuse_at(e, line_of(e, job->object, "spec.template.spec.replicatedJobs"),
                  "expected a replicated job labelled trainer.kubeflow.org/trainjob-ancestor-step: "
                  "trainer");
        return;
    }
    struct node *job_spec = node_edit(e, edit_item(e, replicated, step), "template.spec", MAPPING);
    struct pod *pod = open_training_pod(job, job_spec, true);
    if (!pod)
        return;
    if (is_torchtune(e, pod->trainer))
        refuse_at(
            e, line_of(e, pod->trainer, "command"),
            "Trainer knows TorchTune by its exact command, so nothing can go before it" TO_SKIP);
    use_jobset_network(pod, node_find(e, spec, "network", MAPPING));
    note_runtime_limits(pod, policy);
}

/* It is left as it is: its runtime may not have the binary, and then the command would not start.
 */
void plan_trainjob(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *trainer = node_find(e, spec, "trainer", MAPPING);
    if (!node_get(e, trainer, "command"))
        note_at(e, spec->line, "its pods come from its runtime, so that is what to inject");
    else if (!calls_rollcall_run(e, trainer) && !is_torchtune(e, trainer))
        note_at(e, line_of(e, trainer, "command"),
                "this command replaces its runtime's, so nothing waits or reports; inject the "
                "runtime, and start this command with [" RUN_PREFIX "]");
}
