/* Job, StatefulSet and LeaderWorkerSet, whose controllers number their pods. */
#include "base/limits.h"
#include "base/text.h"
#include "kinds.h"

void offer_count(struct pod *pod, long count, size_t line)
{
    struct editor *e = pod->job->e;
    if (count < 1 || count > MAX_HOSTS)
        refuse_at(e, line, "expected 1 to %d pods, got %ld", MAX_HOSTS, count);
    pod_offer_flag(pod, "num-nodes", arena_printf(&e->arena, "%ld", count));
}

/* `run` hands PET_NNODES to the sidecar, so only pods without it need to be told their count. */
void settle_count(struct pod *pod, long count, size_t line)
{
    struct editor *e = pod->job->e;
    struct node *variable = find_variable(e, pod->trainer, "PET_NNODES");
    const char *text = find_text(e, variable, "value");
    uint64_t stated;
    pod->counts_other_jobs = text && text_to_uint(text, MAX_HOSTS, &stated) && (long)stated > count;
    if (!variable)
        offer_count(pod, count, line);
    else if (pod->counts_other_jobs &&
             !(sidecar_has_flag(pod, "job") &&
               (pod->job->injection->config->token_secret || own_token_secret(pod))))
        refuse_at(e, variable->line,
                  "PET_NNODES counts more than these %ld pods; for one roster with the others, "
                  "give them all the same --job and --token-secret",
                  count);
}

struct node *own_coordinator(struct pod *pod)
{
    struct node *variable = find_variable(pod->job->e, pod->trainer, "PET_MASTER_ADDR");
    return variable ? variable : find_variable(pod->job->e, pod->trainer, "MASTER_ADDR");
}

/*
 * Members look for the chief at the coordinator's address. One that the user chose may be a Service
 * without our port, or a pod of another job, so the members are then given their first pod's name.
 */
void settle_chief(struct pod *pod, const char *stem, const char *subdomain)
{
    struct editor *e = pod->job->e;
    if (stem && pod->needs_names && !pod->counts_other_jobs && own_coordinator(pod) &&
        !sidecar_has_flag(pod, "node-rank") && !sidecar_has_flag(pod, "chief"))
        pod_offer_flag(pod, "chief", arena_printf(&e->arena, "%s-0.%s", stem, subdomain));
}

/* For a kind whose pods are NAME-INDEX, under a Service that is the user's to make. */
static void name_pods(struct pod *pod, struct node *holder, const char *key, struct node *selector)
{
    const char *subdomain = provide_service(pod, holder, key, selector);
    if (!subdomain)
        return;
    pod_offer_flag(pod, "subdomain", subdomain);
    settle_chief(pod, pod->job->name, subdomain);
}

long count_indexed_pods(struct editor *e, struct node *spec, const char *default_mode)
{
    const char *mode = find_text(e, spec, "completionMode");
    if (!text_equal(mode ? mode : default_mode, "Indexed"))
        return 0;
    long parallelism = find_count(e, spec, "parallelism", 1);
    long completions = find_count(e, spec, "completions", 1);
    if (parallelism != 1 && !node_get(e, spec, "completions"))
        refuse_at(e, line_of(e, spec, "parallelism"), "an Indexed Job needs completions too");
    return parallelism < completions ? 0 : completions;
}

/* Kueue's partial admission, and its elastic jobs, change the count after we have seen it. */
static const struct node *sign_of_changing_count(struct job *job)
{
    struct editor *e = job->e;
    const struct node *annotations = node_find(e, job->object, "metadata.annotations", MAPPING);
    const struct node *least = node_get(e, annotations, "kueue.x-k8s.io/job-min-parallelism");
    return least ? least : node_get(e, annotations, "kueue.x-k8s.io/elastic-job");
}

void plan_job(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    if (is_disabled(e, node_get(e, spec, "template")))
        return;
    long count = count_indexed_pods(e, spec, "NonIndexed");
    struct pod *pod = open_training_pod(job, spec, "template", count > 1);
    if (!pod)
        return;
    add_job_failure_policy(pod, spec);
    if (!count) {
        if (trainer_flag(pod, "env") && (find_count(e, spec, "parallelism", 1) > 1 ||
                                         find_count(e, spec, "completions", 1) > 1))
            refuse_at(
                e, line_of(e, spec, "completionMode"),
                "--env needs ranks, so set completionMode: Indexed, and a parallelism as high "
                "as its completions" TO_SKIP);
        pod_stand_alone(pod);
        return;
    }
    const struct node *sign = sign_of_changing_count(job);
    if (!sign)
        settle_count(pod, count, line_of(e, spec, "completions"));
    else if (!find_variable(e, pod->trainer, "PET_NNODES"))
        note_at(e, sign->line, "its count of pods can change, so each pod is watched by itself");

    /* With manualSelector, the controller does not label the pods. */
    struct node *selector =
        job->name && !find_switch(e, spec, "manualSelector", false)
            ? new_mapping(e, "batch.kubernetes.io/job-name", new_text(e, job->name), NULL)
            : NULL;
    name_pods(pod, pod->spec, "subdomain", selector);
}

void plan_statefulset(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    const struct node *template = node_get(e, spec, "template");
    if (!is_enabled(e, job->object) && !is_enabled(e, template)) {
        if (!is_disabled(e, template))
            note_at(e, spec->line, "it is left as it is; if it trains, label it rollcall: enabled");
        return;
    }
    long count = find_count(e, spec, "replicas", 1);
    struct pod *pod = open_training_pod(job, spec, "template", count > 1);
    if (!pod)
        return;
    if (find_count(e, spec, "ordinals.start", 0))
        refuse_at(e, line_of(e, spec, "ordinals.start"),
                  "a pod's ordinal is its rank, so ordinals must start at 0" TO_SKIP);
    if (count > 1 && !text_equal(find_text(e, spec, "podManagementPolicy"), "Parallel"))
        refuse_readiness_probe(pod, "the next pod is made only once this one is ready; set "
                                    "podManagementPolicy: Parallel");
    settle_count(pod, count, line_of(e, spec, "replicas"));

    struct node *selector = node_get(e, node_find(e, spec, "selector", MAPPING), "matchExpressions")
                                ? NULL
                                : node_find(e, spec, "selector.matchLabels", MAPPING);
    name_pods(pod, spec, "serviceName", selector);
}

/* The operator tells each pod its place, and makes the Service. Each group is a job. */
void plan_lws(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    bool has_peers = find_count(e, spec, "size", 1) > 1;
    if (node_get(e, spec, "leaderTemplate"))
        open_training_pod(job, spec, "leaderTemplate", has_peers);
    open_training_pod(job, spec, "workerTemplate", has_peers);
}
