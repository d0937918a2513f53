/* Controllers that number their pods: LeaderWorkerSet, JobSet, the Indexed Job and StatefulSet. */
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

#define BATCH "batch.kubernetes.io/"

/* Each group of a LeaderWorkerSet is a job of its own, named as its leader is. */
static const char *lws_group(struct detection *d)
{
    const char *set = lookup(d, LWS "name"), *group = lookup(d, LWS "group-index");
    return set && group ? arena_printf(d->arena, "%s-%s", set, group) : NULL;
}

/* The outermost owner comes first: its pods also carry the labels of what it creates. */
void take_job_from_labels(struct detection *d)
{
    static const char *const labels[] = {KUBEFLOW "job-name",   JOBSET "jobset-name",
                                         "volcano.sh/job-name", "ray.io/cluster",
                                         BATCH "job-name",      "job-name"};
    struct fact *job = &d->facts.job;
    set_text(d, job, lws_group(d), LWS "name");
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        set_text(d, job, lookup(d, labels[i]), labels[i]);
    set_text(d, job, before_ordinal(d, lookup(d, STATEFULSET_POD)), STATEFULSET_POD);
    take_text(d, &d->facts.job_uid, JOBSET "jobset-uid");
}

/* These controllers set none of torchrun's inputs, so a 404 must not promise them. */
static void take_users_variables(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *rank_wanted = f->node_rank.wanted;
    take_torchrun_inputs(d);
    f->node_rank.wanted = rank_wanted;
    f->num_nodes.wanted = f->coordinator_host.wanted = f->coordinator_port.wanted = NULL;
}

static void take_completion_index(struct detection *d)
{
    take_rank(d, &d->facts.index, "JOB_COMPLETION_INDEX");
    take_rank(d, &d->facts.index, BATCH "job-completion-index");
}

bool is_lws(struct detection *d)
{
    return lookup(d, "LWS_LEADER_ADDRESS") || lookup(d, LWS "name");
}

void read_lws(struct detection *d)
{
    struct facts *f = &d->facts;
    take_rank(d, &f->index, "LWS_WORKER_INDEX");
    take_rank(d, &f->index, LWS "worker-index");
    take_count(d, &f->num_nodes, "LWS_GROUP_SIZE");
    take_count(d, &f->num_nodes, LWS "size");
    take_coordinator(d, "LWS_LEADER_ADDRESS");

    struct fact leader = {0};
    set_text(d, &leader, first_label(d, lookup(d, "LWS_LEADER_ADDRESS")), "LWS_LEADER_ADDRESS");
    set_text(d, &leader, lws_group(d), LWS "name");
    set_text(d, &f->job, leader.text, leader.source);
    d->peer_names = (struct peer_names){
        .first = leader.text, .stem = leader.text, .first_index = 1, .source = leader.source};

    /* Before v0.6 there is no LWS_WORKER_INDEX. */
    if (leader.text && text_equal(f->host.text, leader.text))
        set_number(&f->index, 0, f->host.source);
    if (leader.text && text_equal(before_ordinal(d, f->host.text), leader.text))
        set_number(&f->index, ordinal_of(f->host.text), f->host.source);
    set_same(&f->node_rank, &f->index);
    if (want(d, &f->role, "LWS_WORKER_INDEX") && f->index.source)
        set_role(d, f->index.number ? "worker" : "leader", f->index.source);
}

bool is_jobset(struct detection *d)
{
    return lookup(d, JOBSET "jobset-name");
}

/* Ranks the pods of one replicated job, Job after Job. The labels count Jobs, not pods. */
static void rank_replicated_job(struct detection *d, const char *stem, long jobs, long job_index)
{
    struct facts *f = &d->facts;
    long nodes = f->num_nodes.number;
    if (nodes != UNKNOWN && nodes % jobs) {
        reject(d, f->num_nodes.source, "%ld nodes do not divide among the %ld Jobs of %s", nodes,
               jobs, JOBSET "replicatedjob-replicas");
        return;
    }
    long pods = nodes == UNKNOWN ? MAX_HOSTS : nodes / jobs;
    if (f->index.number >= pods)
        reject(d, f->index.source, "index %ld is out of range: each Job has at most %ld pods",
               f->index.number, pods);
    if (f->index.source && (job_index == 0 || nodes != UNKNOWN))
        set_number(&f->node_rank, job_index * pods + f->index.number, f->index.source);
    if (job_index > 0 && !f->node_rank.source)
        set_number(&f->is_chief, false, JOBSET "job-index");
    d->peer_names = (struct peer_names){
        .stem = stem,
        .pods_per_job = pods,
        .suffix = arena_printf(d->arena, ".%s", lookup(d, JOBSET "jobset-name")),
        .source = JOBSET "jobset-name"};
}

/* Ranks the pods of all the replicated jobs that --replicated-jobs lists, in its order. */
static void rank_by_layout(struct detection *d, const char *own, long job_index)
{
    static const char source[] = "--replicated-jobs";
    struct facts *f = &d->facts;
    uint64_t total = 0, jobs, pods;
    for (char *rest = arena_strdup(d->arena, d->inputs->overrides.replicated_jobs), *item;
         (item = strsep(&rest, ","));) {
        const char *name = strsep(&item, "="), *job_count = strsep(&item, "x");
        if (!item || !text_to_uint(job_count, MAX_HOSTS, &jobs) ||
            !text_to_uint(item, MAX_HOSTS, &pods)) {
            reject(d, source, "expected NAME=JOBSxPODS, such as leader=1x1,workers=2x4");
            return;
        }
        if (text_equal(name, own) && f->index.source)
            set_number(&f->node_rank, (long)total + job_index * (long)pods + f->index.number,
                       source);
        total += jobs * pods;
    }
    set_number(&f->num_nodes, (long)total, source);
}

void read_jobset(struct detection *d)
{
    struct facts *f = &d->facts;
    take_role(d, JOBSET "replicatedjob-name");
    take_completion_index(d);
    take_coordinator(d, JOBSET "coordinator");
    const char *set = lookup(d, JOBSET "jobset-name");
    const char *replicated_job = lookup(d, JOBSET "replicatedjob-name");
    long job_index = lookup_number(d, JOBSET "job-index", 0, MAX_HOSTS - 1);
    bool has_layout = d->inputs->overrides.replicated_jobs && job_index != UNKNOWN;
    if (has_layout)
        rank_by_layout(d, replicated_job, job_index);
    take_users_variables(d);
    if (has_layout || !set || !replicated_job || job_index == UNKNOWN)
        return;
    const char *stem = arena_printf(d->arena, "%s-%s", set, replicated_job);

    const char *coordinator = first_label(d, lookup(d, JOBSET "coordinator"));
    if (coordinator && f->index.source) {
        const char *own = arena_printf(d->arena, "%s-%ld-%ld", stem, job_index, f->index.number);
        d->starts_coordinator = text_equal(coordinator, own);
        set_number(&f->is_chief, d->starts_coordinator, JOBSET "coordinator");
    }

    /* The sizes of other replicated jobs are out of sight, so no rank can span them. */
    long jobs = lookup_number(d, JOBSET "replicatedjob-replicas", 1, MAX_HOSTS);
    long all_jobs = lookup_number(d, JOBSET "global-replicas", 1, MAX_HOSTS);
    bool is_whole_set = jobs != UNKNOWN && jobs == all_jobs;
    if (jobs == UNKNOWN && job_index == 0)
        jobs = 1;
    bool counts_this_job = all_jobs == UNKNOWN ? f->num_nodes.source != NULL
                                               : d->inputs->overrides.num_nodes != UNKNOWN;
    const char *leader = f->coordinator_host.text;
    bool is_led_by_other_job = leader && text_after(leader, arena_printf(d->arena, "%s-", set)) &&
                               !text_after(leader, arena_printf(d->arena, "%s-", stem));
    if (jobs == UNKNOWN ||
        !(is_whole_set || (!coordinator && !is_led_by_other_job && counts_this_job)))
        return;
    rank_replicated_job(d, stem, jobs, job_index);
    /* Each replicated job then has a chief, and is a run of its own. */
    if (!is_whole_set && all_jobs != UNKNOWN && text_equal(f->job_uid.source, JOBSET "jobset-uid"))
        f->job_uid.text = arena_printf(d->arena, "%.100s-%.100s", f->job_uid.text, replicated_job);
}

bool is_indexed_job(struct detection *d)
{
    return lookup(d, "JOB_COMPLETION_INDEX") || lookup(d, BATCH "job-completion-index");
}

/* Pods are STEM-INDEX. The host name shows the stem too, except on the host's network, so
 * a --job that --subdomain bears out comes first. */
static void name_numbered_pods(struct detection *d, struct fact stem)
{
    struct facts *f = &d->facts;
    if (f->job.text && text_equal(f->job.text, d->inputs->overrides.subdomain))
        set_text(d, &stem, f->job.text, f->job.source);
    if (ordinal_of(f->host.text) == f->index.number)
        set_text(d, &stem, before_ordinal(d, f->host.text), f->host.source);
    set_text(d, &stem, f->job.text, f->job.source);
    want(d, &f->job, stem.wanted);
    set_text(d, &f->job, stem.text, stem.source);
    if (!stem.text) {
        want(d, &f->peers, stem.wanted);
        want(d, &f->coordinator_host, stem.wanted);
    }
    d->peer_names = (struct peer_names){.stem = stem.text, .source = stem.source};
}

void read_indexed_job(struct detection *d)
{
    struct facts *f = &d->facts;
    take_completion_index(d);
    long given_rank = lookup_number(d, "PET_NODE_RANK", 0, MAX_HOSTS - 1);
    bool has_outside_nodes =
        !f->node_rank.source && given_rank != UNKNOWN && given_rank != f->index.number;
    if (!has_outside_nodes)
        set_same(&f->node_rank, &f->index);
    take_users_variables(d);
    /* A Job's uid names the execution only if no other Job has a share of the ranks. */
    if (!has_outside_nodes) {
        take_text(d, &f->job_uid, BATCH "controller-uid");
        take_text(d, &f->job_uid, "controller-uid");
    }

    struct fact stem = {0};
    take_text(d, &stem, BATCH "job-name");
    take_text(d, &stem, "job-name");
    name_numbered_pods(d, stem);
    if (has_outside_nodes)
        d->peer_names = (struct peer_names){0};
}

bool is_statefulset(struct detection *d)
{
    return lookup(d, STATEFULSET_POD);
}

void read_statefulset(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *pod = lookup(d, STATEFULSET_POD);
    take_rank(d, &f->index, "apps.kubernetes.io/pod-index");
    set_number(&f->index, ordinal_of(pod), STATEFULSET_POD);
    if (!pod)
        set_number(&f->index, ordinal_of(f->host.text), f->host.source);
    take_users_variables(d);

    struct fact stem = {.wanted = STATEFULSET_POD};
    set_text(d, &stem, before_ordinal(d, pod), STATEFULSET_POD);
    name_numbered_pods(d, stem);

    /* Ordinals may start above 0. Only a count can show that, as a rank that is out of range. */
    if (f->num_nodes.source || f->index.number == 0)
        set_same(&f->node_rank, &f->index);
    if (f->node_rank.source && f->index.number > f->node_rank.number)
        d->peer_names.first_index = f->index.number - f->node_rank.number;
}
