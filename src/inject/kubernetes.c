/* Job, StatefulSet and JobSet, whose controllers number their pods and tell them nothing more. */
#include "base/limits.h"
#include "base/text.h"
#include "kinds.h"

static void offer_count(struct pod *pod, long count, size_t line)
{
    struct editor *e = pod->job->e;
    if (count < 1 || count > MAX_HOSTS)
        refuse_at(e, line, "expected 1 to %d pods, got %ld", MAX_HOSTS, count);
    pod_offer_flag(pod, "num-nodes", arena_printf(&e->arena, "%ld", count));
}

/* `run` hands PET_NNODES to the sidecar, so only pods without it need to be told their count. */
static void settle_count(struct pod *pod, long count, size_t line)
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

/* The variable in which the user names the framework's coordinator, or NULL. */
static struct node *own_coordinator(struct pod *pod)
{
    struct node *variable = find_variable(pod->job->e, pod->trainer, "PET_MASTER_ADDR");
    return variable ? variable : find_variable(pod->job->e, pod->trainer, "MASTER_ADDR");
}

/*
 * Members look for the chief at the coordinator's address. One that the user chose may be a Service
 * without our port, or a pod of another job, so the members are then given their first pod's name.
 */
static void settle_chief(struct pod *pod, const char *stem, const char *subdomain)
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
    pod_offer_flag(pod, "subdomain", subdomain);
    settle_chief(pod, pod->job->name, subdomain);
}

/* The number of a Job's pods, all of which must run at once and know their index. */
static long count_indexed_pods(struct editor *e, struct node *spec, const char *default_mode)
{
    const char *mode = find_text(e, spec, "completionMode");
    if (!text_equal(mode ? mode : default_mode, "Indexed"))
        refuse_at(e, line_of(e, spec, "completionMode"),
                  "its pods have no ranks without completionMode: Indexed" TO_SKIP);
    long parallelism = find_count(e, spec, "parallelism", 1);
    long completions = find_count(e, spec, "completions", 1);
    if (node_get(e, spec, "parallelism") && parallelism != 1 && !node_get(e, spec, "completions"))
        refuse_at(e, line_of(e, spec, "parallelism"), "an Indexed Job needs completions too");
    if (parallelism < completions)
        refuse_at(
            e, line_of(e, spec, node_get(e, spec, "parallelism") ? "parallelism" : "completions"),
            "only %ld of its %ld pods would run at once, and wait for the rest; set "
            "parallelism: %ld",
            parallelism, completions, completions);
    return completions;
}

void plan_job(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    if (is_disabled(e, node_get(e, spec, "template")))
        return;
    long count = count_indexed_pods(e, spec, "NonIndexed");
    struct pod *pod = open_training_pod(job, spec, count > 1);
    if (!pod)
        return;
    settle_count(pod, count, line_of(e, spec, "completions"));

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
    long count = find_count(e, spec, "replicas", 1);
    struct pod *pod = open_training_pod(job, spec, count > 1);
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

/* JobSet's controller makes the Service, and names it after the set unless told otherwise. */
void use_jobset_network(struct pod *pod, struct node *network)
{
    struct editor *e = pod->job->e;
    const char *subdomain = find_text(e, network, "subdomain");
    if (subdomain)
        pod_offer_flag(pod, "subdomain", subdomain);
    if (pod->needs_names && !find_switch(e, network, "enableDNSHostnames", true))
        refuse_at(e, line_of(e, network, "enableDNSHostnames"),
                  "its pods cannot find each other without enableDNSHostnames");
    if (pod->needs_names && !find_switch(e, network, "publishNotReadyAddresses", true))
        refuse_readiness_probe(pod, "an unready pod has no name; set "
                                    "network.publishNotReadyAddresses: true");
}

/* The pods take the coordinator for rank 0, and no rank can span two replicated jobs. */
static void check_jobset_coordinator(struct editor *e, struct node *spec, size_t replicated_jobs)
{
    struct node *coordinator = node_find(e, spec, "coordinator", MAPPING);
    if (!coordinator)
        return;
    if (replicated_jobs > 1)
        refuse_at(e, coordinator->line,
                  "with a coordinator, its replicatedJobs are one group, but a pod can be ranked "
                  "only within its own" TO_SKIP);
    if (find_count(e, coordinator, "jobIndex", 0) || find_count(e, coordinator, "podIndex", 0))
        refuse_at(e, coordinator->line, "the coordinator must be rank 0: jobIndex 0, podIndex 0");
}

static void lead_replicated_job(struct pod *pod, const char *name, struct node *network,
                                bool has_siblings)
{
    struct editor *e = pod->job->e;
    const char *set = pod->job->name;
    if (!set || !name)
        return;
    struct node *variable = own_coordinator(pod);
    const char *address = find_text(e, variable, "value");
    const char *in_set = address ? text_after(address, arena_printf(&e->arena, "%s-", set)) : NULL;
    if (has_siblings && in_set && !text_after(in_set, arena_printf(&e->arena, "%s-", name)))
        refuse_at(e, variable->line,
                  "this makes one group of several replicatedJobs, but a pod can be ranked only "
                  "within its own" TO_SKIP);
    const char *subdomain = find_text(e, network, "subdomain");
    settle_chief(pod, arena_printf(&e->arena, "%s-%s-0", set, name), subdomain ? subdomain : set);
}

void plan_jobset(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *network = node_find(e, spec, "network", MAPPING);
    struct node *replicated = node_edit(e, spec, "replicatedJobs", SEQUENCE);
    if (!replicated->count)
        refuse_at(e, spec->line, "expected replicatedJobs");
    size_t new_rosters = 0;
    for (size_t i = 0; i < replicated->count && !e->failed; i++) {
        struct node *item = replicated->items[i];
        long jobs = find_count(e, item, "replicas", 1);
        if (!jobs || is_disabled(e, node_get(e, item, "template")) ||
            is_disabled(e, node_find(e, item, "template.spec.template", MAPPING)))
            continue;
        item = edit_item(e, replicated, item);
        struct node *job_spec = node_edit(e, item, "template.spec", MAPPING);
        long count = jobs * count_indexed_pods(e, job_spec, "Indexed");
        struct pod *pod = open_training_pod(job, job_spec, count > 1);
        if (!pod)
            continue;
        /* Among several replicated jobs, PET_NNODES does not say whose pods it counts. */
        if (replicated->count > 1)
            offer_count(pod, count, item->line);
        else
            settle_count(pod, count, item->line);
        use_jobset_network(pod, network);
        lead_replicated_job(pod, find_text(e, item, "name"), network, replicated->count > 1);
        new_rosters += !node_get(e, pod->sidecar, "restartPolicy");
    }
    if (job->pods)
        check_jobset_coordinator(e, spec, replicated->count);
    if (new_rosters > 1)
        note_at(
            e, replicated->line,
            "each of its replicatedJobs gets a roster of its own, so a pod waits only for those "
            "of the same one");
}
