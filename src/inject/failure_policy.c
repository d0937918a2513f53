/* Rules by which a controller acts on the exit codes of --exit-codes advice. */
#include <strings.h>

#include "base/text.h"
#include "diagnosis/advice.h"
#include "job.h"

#define JOBSET_RESTARTS "3"

static struct node *list_of(struct editor *e, struct node *item)
{
    struct node *list = new_node(e, SEQUENCE);
    node_append(e, list, item);
    return list;
}

bool add_job_failure_policy(struct pod *pod, struct node *job_spec)
{
    struct editor *e = pod->job->e;
    const char *codes = trainer_flag(pod, "exit-codes"), *name = find_text(e, pod->trainer, "name");
    if (!codes || strcasecmp(codes, "advice") != 0)
        return false;
    /* A JobSet's own rule could answer ours with a restart, for ever. */
    const struct node *own = node_get(e, job_spec, "podFailurePolicy");
    own = own ? own : node_find(e, pod->job->object, "spec.failurePolicy.rules", SEQUENCE);
    if (own) {
        if (!node_get(e, pod->sidecar, "restartPolicy"))
            note_at(
                e, own->line,
                "keeping its own failure rules; the exit code %d means that a retry cannot help",
                EXIT_FIX);
        return false;
    }
    if (!text_equal(find_text(e, pod->spec, "restartPolicy"), "Never")) {
        note_at(
            e, line_of(e, pod->spec, "restartPolicy"),
            "Kubernetes acts on exit codes only under restartPolicy: Never, so a bug is retried");
        return false;
    }
    struct node *fix = new_plain(e, arena_printf(&e->arena, "%d", EXIT_FIX));
    struct node *on_codes =
        new_mapping(e, "containerName", name ? new_text(e, name) : NULL, "operator",
                    new_text(e, "In"), "values", list_of(e, fix), NULL);
    struct node *rule =
        new_mapping(e, "action", new_text(e, "FailJob"), "onExitCodes", on_codes, NULL);
    node_set(e, job_spec, "podFailurePolicy", new_mapping(e, "rules", list_of(e, rule), NULL));
    return true;
}

void add_jobset_failure_policy(struct editor *e, struct node *spec)
{
    bool had_policy = node_get(e, spec, "failurePolicy");
    struct node *policy = node_edit(e, spec, "failurePolicy", MAPPING);
    if (!had_policy)
        node_set(e, policy, "maxRestarts", new_plain(e, JOBSET_RESTARTS));
    set_if_absent(e, policy, "rules",
                  list_of(e, new_mapping(e, "name", new_text(e, "rollcallFix"), "action",
                                         new_text(e, "FailJobSet"), "onJobFailureReasons",
                                         list_of(e, new_text(e, "PodFailurePolicy")), NULL)));
}
