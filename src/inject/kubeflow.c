/* Kubeflow's kinds. Their operators tell the training container its place, and `run` hands it on.
 */
#include "base/text.h"
#include "kinds.h"

/* torchrun deals out the ranks, so the roster goes by the pods' indexes, if their count is fixed.
 */
static void number_elastic_pods(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct pod *pod = job->pods;
    long count = find_count(e, spec, "pytorchReplicaSpecs.Worker.replicas", 1);
    size_t line = line_of(e, spec, "elasticPolicy");
    if (trainer_flag(pod, "env"))
        refuse_at(e, line, "--env needs ranks, and an elastic job's come from torchrun" TO_SKIP);
    if (pod->next || !job->name ||
        find_count(e, spec, "elasticPolicy.minReplicas", count) != count ||
        find_count(e, spec, "elasticPolicy.maxReplicas", count) != count) {
        note_at(e, line, "its count of pods can change, so each pod is watched by itself");
        return;
    }
    offer_count(pod, count, line);
    pod_offer_flag(pod, "chief", arena_printf(&e->arena, "%s-worker-0", job->name));
    struct node *field =
        new_mapping(e, "fieldPath",
                    new_text(e, "metadata.labels['training.kubeflow.org/replica-index']"), NULL);
    node_append(e, pod->variables,
                new_mapping(e, "name", new_text(e, "ROLLCALL_NODE_RANK"), "valueFrom",
                            new_mapping(e, "fieldRef", field, NULL), NULL));
}

/* The operator gives each pod a Service of its own. */
void plan_pytorchjob(struct job *job, struct node *spec)
{
    static const char *const roles[] = {"Master", "Worker", "master", "worker"};
    struct editor *e = job->e;
    struct node *replicas = node_edit(e, spec, "pytorchReplicaSpecs", MAPPING);
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (!node_get(e, replicas, roles[i]))
            continue;
        struct node *replica = node_edit(e, replicas, roles[i], MAPPING);
        struct pod *pod = open_training_pod(job, replica, "template", true);
        if (!pod)
            refuse_at(e, replica->line,
                      "the other pods would wait for these; disable the whole job");
        else if (found++ == 0) /* Rank 0's name is the only one that is looked up. */
            refuse_readiness_probe(pod, "the operator gives an unready pod no name; remove it");
    }
    if (!found)
        refuse_at(e, line_of(e, spec, "pytorchReplicaSpecs"),
                  "expected pytorchReplicaSpecs, with a Master or a Worker");
    else if (node_get(e, spec, "elasticPolicy") && job->pods)
        number_elastic_pods(job, spec);
}

/* The workers only run sshd. mpirun's output and status tell of all the ranks. */
void plan_mpijob(struct job *job, struct node *spec)
{
    struct pod *pod =
        open_training_pod(job, node_edit(job->e, spec, "Launcher", MAPPING), "template", false);
    if (pod)
        pod_stand_alone(pod);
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
    note_at(e, pod->trainer->line,
            "a TrainJob's spec.trainer.command replaces this container's, so inject such a "
            "TrainJob too");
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
    struct node *replicated = node_edit(e, spec, "replicatedJobs", SEQUENCE);
    struct node *step = find_trainer_step(e, replicated);
    if (!step) {
        refuse_at(e, line_of(e, job->object, "spec.template.spec.replicatedJobs"),
                  "expected a replicated job labelled trainer.kubeflow.org/trainjob-ancestor-step: "
                  "trainer");
        return;
    }
    struct node *job_spec = node_edit(e, edit_item(e, replicated, step), "template.spec", MAPPING);
    struct pod *pod = open_training_pod(job, job_spec, "template", true);
    if (!pod)
        return;
    if (is_torchtune(e, pod->trainer))
        refuse_at(
            e, line_of(e, pod->trainer, "command"),
            "Trainer knows TorchTune by its exact command, so nothing can go before it" TO_SKIP);
    if (node_get(e, policy, "mpi"))
        pod_stand_alone(pod);
    use_jobset_network(pod, node_find(e, spec, "network", MAPPING));
    note_runtime_limits(pod, policy);
}

/* Only a runtime that was injected has the binary, and the command must start either way. */
static const char *const run_if_present[] = {
    "/bin/sh", "-c",
    "[ ! -x /opt/rollcall/rollcall ] || exec /opt/rollcall/rollcall run -- \"$@\"; exec \"$@\"",
    "sh", NULL};

void plan_trainjob(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *trainer = node_find(e, spec, "trainer", MAPPING);
    const char *kind = find_text(e, spec, "runtimeRef.kind");
    const struct node *runtime = find_given_object(job, kind ? kind : "ClusterTrainingRuntime",
                                                   find_text(e, spec, "runtimeRef.name"));
    if (calls_rollcall_run(e, trainer) || is_torchtune(e, trainer))
        return;
    if (!runtime)
        note_at(e, spec->line, "its pods come from its runtime, so inject that too");
    if (!length_of(node_find(e, trainer, "command", SEQUENCE)))
        return;
    job->is_changed = true;
    prefix_command(e, node_edit(e, spec, "trainer", MAPPING), run_if_present);
}
