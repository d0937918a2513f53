/* What the sidecar asks of the scheduler, which must not change whether its pod is admitted. */
#include "base/text.h"
#include "job.h"

static const char *const sides[] = {"resources.requests", "resources.limits"};

bool asks_for_accelerators(struct editor *e, struct node *container)
{
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        const struct node *amounts = node_find(e, container, sides[side], MAPPING);
        for (size_t i = 0; amounts && i < amounts->count; i += 2)
            if (text_of(amounts->items[i]) && strchr(amounts->items[i]->text, '/'))
                return true;
    }
    return false;
}

static const char *amount_of(struct editor *e, struct node *container, size_t side,
                             const char *resource)
{
    return find_text(e, node_find(e, container, sides[side], MAPPING), resource);
}

static bool has_fixed_amount(struct editor *e, struct node *container, const char *resource)
{
    const char *request = amount_of(e, container, 0, resource);
    const char *limit = amount_of(e, container, 1, resource);
    return limit && (!request || text_equal(request, limit));
}

static void note_lost_guarantee(struct editor *e, const struct node *containers)
{
    for (size_t i = 0; i < containers->count; i++)
        if (!has_fixed_amount(e, containers->items[i], "cpu") ||
            !has_fixed_amount(e, containers->items[i], "memory"))
            return;
    note_at(e, line_of(e, containers->items[0], "resources"),
            "the sidecar takes this pod out of the Guaranteed class; to keep it there, add to "
            "initContainers: {name: rollcall, resources: {limits: {cpu: 200m, memory: 256Mi}}}");
}

static bool is_asked_for(struct editor *e, const struct node *containers, const char *resource)
{
    for (size_t i = 0; i < containers->count; i++)
        if (amount_of(e, containers->items[i], 0, resource) ||
            amount_of(e, containers->items[i], 1, resource))
            return true;
    return false;
}

/* A namespace can have a default queue, so a job that is queued need not say so. */
static bool may_be_queued(struct pod *pod, const struct node *containers)
{
    struct editor *e = pod->job->e;
    bool may_be = node_get(e, node_find(e, pod->job->object, "metadata.labels", MAPPING),
                           "kueue.x-k8s.io/queue-name");
    for (size_t i = 0; i < containers->count; i++)
        may_be |= asks_for_accelerators(e, containers->items[i]);
    return may_be;
}

/* Kueue never admits a pod that asks for a resource which its queue does not list. */
void settle_resources(struct pod *pod, struct node *defined)
{
    struct editor *e = pod->job->e;
    const struct node *containers = node_find(e, pod->spec, "containers", SEQUENCE);
    if (node_get(e, pod->sidecar, "resources"))
        return;
    note_lost_guarantee(e, containers);
    if (!may_be_queued(pod, containers))
        return;
    struct node *resources = node_edit(e, pod->sidecar, "resources", MAPPING);
    for (size_t side = 0; side < defined->count; side += 2) {
        const struct node *amounts = defined->items[side + 1];
        for (size_t i = 0; i < amounts->count; i += 2)
            if (is_asked_for(e, containers, amounts->items[i]->text))
                node_set(e, node_edit(e, resources, defined->items[side]->text, MAPPING),
                         amounts->items[i]->text, amounts->items[i + 1]);
    }
}
