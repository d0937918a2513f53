/* JobSet, whose replicated jobs are one group if they share a coordinator, and else one each. */
#include "base/text.h"
#include "kinds.h"

struct member_job {
    struct pod *pod;
    const char *name;
    long jobs, pods; /* the second is 0 if its pods have no ranks */
    size_t line;
    bool is_later; /* it starts only after another */
};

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

/* The replicated job whose pod is the coordinator, by the set's word or by a pod's MASTER_ADDR. */
static const char *find_leader(struct job *job, struct node *spec, const struct member_job *members,
                               size_t count)
{
    struct editor *e = job->e;
    struct node *coordinator = node_find(e, spec, "coordinator", MAPPING);
    if (find_count(e, coordinator, "jobIndex", 0) || find_count(e, coordinator, "podIndex", 0))
        refuse_at(e, coordinator->line, "the coordinator must be rank 0: jobIndex 0, podIndex 0");
    for (size_t i = 0; !coordinator && job->name && i < count; i++) {
        const char *address = find_text(e, own_coordinator(members[i].pod), "value");
        for (size_t j = 0; address && j < count; j++)
            if (j != i && text_after(address, arena_printf(&e->arena, "%s-%s-0-0", job->name,
                                                           members[j].name)))
                return members[j].name;
    }
    return find_text(e, coordinator, "replicatedJob");
}

static void add_to_layout(struct buf *layout, const struct member_job *member)
{
    buf_printf(layout, "%s%s=%ldx%ld", layout->size ? "," : "", member->name, member->jobs,
               member->pods);
}

/* The value of --replicated-jobs, or NULL if they are not one group. */
static const char *layout_of(struct editor *e, const struct member_job *members, size_t count,
                             const char *leader)
{
    AUTO_BUF struct buf layout = {0};
    for (size_t i = 0; i < count; i++)
        if (members[i].pods && text_equal(members[i].name, leader))
            add_to_layout(&layout, &members[i]);
    for (size_t i = 0; layout.size && i < count; i++)
        if (members[i].pods && !text_equal(members[i].name, leader))
            add_to_layout(&layout, &members[i]);
    return layout.size ? arena_strdup(&e->arena, buf_text(&layout)) : NULL;
}

static bool open_member(struct job *job, struct node *replicated, size_t index,
                        struct member_job *member, bool *has_new_policy)
{
    struct editor *e = job->e;
    struct node *item = replicated->items[index];
    long jobs = find_count(e, item, "replicas", 1);
    if (!jobs || is_disabled(e, node_get(e, item, "template")) ||
        is_disabled(e, node_find(e, item, "template.spec.template", MAPPING)))
        return false;
    item = edit_item(e, replicated, item);
    struct node *job_spec = node_edit(e, item, "template.spec", MAPPING);
    const char *name = find_text(e, item, "name");
    long pods = count_indexed_pods(e, job_spec, "Indexed");
    *member = (struct member_job){open_training_pod(job, job_spec, "template", jobs * pods > 1),
                                  name ? name : "", jobs, pods, item->line};
    if (member->pod)
        *has_new_policy |= add_job_failure_policy(member->pod, job_spec);
    return member->pod;
}

void plan_jobset(struct job *job, struct node *spec)
{
    struct editor *e = job->e;
    struct node *network = node_find(e, spec, "network", MAPPING);
    struct node *replicated = node_edit(e, spec, "replicatedJobs", SEQUENCE);
    if (!replicated->count)
        refuse_at(e, spec->line, "expected replicatedJobs");
    struct member_job *members = arena_array(&e->arena, replicated->count, sizeof *members);
    size_t count = 0, new_rosters = 0;
    bool has_new_policy = false;
    for (size_t i = 0; i < replicated->count && !e->failed; i++)
        count += open_member(job, replicated, i, &members[count], &has_new_policy);
    if (has_new_policy)
        add_jobset_failure_policy(e, spec);

    const char *leader = count ? find_leader(job, spec, members, count) : NULL;
    const char *layout = replicated->count > 1 ? layout_of(e, members, count, leader) : NULL;
    const char *subdomain = find_text(e, network, "subdomain");
    for (const struct member_job *member = members; member < members + count; member++) {
        struct pod *pod = member->pod;
        if (!member->pods) {
            pod_stand_alone(pod);
            continue;
        }
        pod->needs_names |= layout != NULL;
        /* Among several replicated jobs, PET_NNODES does not say whose pods it counts. */
        if (layout)
            pod_offer_flag(pod, "replicated-jobs", layout);
        else if (replicated->count > 1)
            offer_count(pod, member->jobs * member->pods, member->line);
        else
            settle_count(pod, member->jobs * member->pods, member->line);
        use_jobset_network(pod, network);
        if (job->name)
            settle_chief(
                pod, arena_printf(&e->arena, "%s-%s-0", job->name, layout ? leader : member->name),
                subdomain ? subdomain : job->name);
        new_rosters += !layout && !node_get(e, pod->sidecar, "restartPolicy");
    }
    if (new_rosters > 1)
        note_at(e, replicated->line,
                "with no coordinator, each of its replicatedJobs gets a roster of its own");
}
