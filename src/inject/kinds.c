#include "kinds.h"

#include "base/text.h"

static const struct kind kinds[] = {
    {"batch", "Job", "spec", NULL, plan_job},
    {"apps", "StatefulSet", "spec", NULL, plan_statefulset},
    {"jobset.x-k8s.io", "JobSet", "spec", NULL, plan_jobset},
    {"leaderworkerset.x-k8s.io", "LeaderWorkerSet", "spec.leaderWorkerTemplate", NULL, plan_lws},
    {"batch.volcano.sh", "Job", "spec", NULL, plan_volcano_job},
    {"batch.volcano.sh", "CronJob", "spec.jobTemplate.spec", NULL, plan_volcano_job},
    {"flow.volcano.sh", "JobTemplate", "spec", NULL, plan_volcano_job},
    {"kubeflow.org", "MPIJob", "spec.mpiReplicaSpecs", NULL, plan_mpijob},
    {"kubeflow.org", "PyTorchJob", "spec", "pytorch", plan_pytorchjob},
    {"trainer.kubeflow.org", "TrainingRuntime", "spec.template.spec", "node", plan_runtime},
    {"trainer.kubeflow.org", "ClusterTrainingRuntime", "spec.template.spec", "node", plan_runtime},
    {"trainer.kubeflow.org", "TrainJob", "spec", NULL, plan_trainjob},
    {"ray.io", "RayJob", "spec", NULL, plan_rayjob},
    {"ray.io", "RayCluster", "spec", NULL, plan_ray},
};

/* The group matters: Volcano has a Job too, and OpenKruise a StatefulSet. */
const struct kind *kind_of(struct editor *e, const struct node *object)
{
    const char *name = text_of(node_get(e, object, "kind"));
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (!text_equal(name, kind->name))
            continue;
        const char *version = text_of(node_get(e, object, "apiVersion"));
        if (!version)
            refuse_at(e, object->line, "this %s has no apiVersion", name);
        const char *rest = version ? text_after(version, kind->group) : NULL;
        if (rest && *rest == '/')
            return kind;
    }
    return NULL;
}

void list_kinds(struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].plan != plan_volcano_job)
            buf_printf(out, "%s%s", i ? ", " : "", kinds[i].name);
}
