/* KubeRay's kinds, whose head gets a sidecar that follows Ray Train's export log. */
#include "kinds.h"

/* The sidecar needs Ray's directory at the same path, since session_latest is an absolute link. */
static void share_ray_directory(struct pod *pod, struct node *ray, const char *directory)
{
    struct editor *e = pod->job->e;
    struct node *mount = find_mount(e, ray, directory);
    if (!mount) {
        /* KubeRay gives its autoscaler the volume of this name, and expects Ray's files in it. */
        const struct node *mounts = node_find(e, ray, "volumeMounts", SEQUENCE);
        const char *name = find_item(e, mounts, "name", "ray-logs") ? "rollcall-ray" : "ray-logs";
        mount =
            new_mapping(e, "name", new_text(e, name), "mountPath", new_text(e, directory), NULL);
        node_append(e, node_edit(e, ray, "volumeMounts", SEQUENCE), mount);
        pod_offer_volume(pod, name);
    }
    mount = copy_of(e, mount);
    node_set(e, mount, "readOnly", new_plain(e, "true"));
    node_append(e, pod->mounts, mount);
}

/* Ray Train keeps its state on the head, so the workers need no sidecar, and nothing is wrapped. */
void plan_ray(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *head = node_edit(e, spec, "headGroupSpec", MAPPING);
    const char *directory = find_text(e, head, "rayStartParams.temp-dir");
    directory = directory ? directory : "/tmp/ray";
    struct pod *pod = pod_open(job, head, "template");
    if (!pod)
        return;
    struct node *containers = node_edit(e, pod->spec, "containers", SEQUENCE);
    struct node *ray = edit_item(e, containers, containers->items[0]); /* as KubeRay takes it */
    offer_variable(e, ray, new_variable(e, "RAY_TRAIN_ENABLE_STATE_TRACKING", "1"));
    offer_variable(e, ray,
                   new_variable(e, "RAY_enable_export_api_write_config",
                                "EXPORT_TRAIN_RUN,EXPORT_TRAIN_RUN_ATTEMPT"));
    share_ray_directory(pod, ray, directory);
    pod_offer_flag(pod, "chief", "none");
    pod_offer_flag(pod, "follow",
                   arena_printf(&e->arena,
                                "%s/session_latest/logs/export_events/event_EXPORT_TRAIN_STATE.log",
                                directory));
}

void plan_rayjob(struct job *job, struct node *spec)
{
    if (node_get(job->e, spec, "rayClusterSpec"))
        plan_ray(job, node_edit(job->e, spec, "rayClusterSpec", MAPPING));
    else
        note_at(job->e, spec->line,
                "it has no rayClusterSpec, so inject the RayCluster that it runs on");
}
