/* Pod templates and their containers. */
#include <ctype.h>

#include "base/limits.h"
#include "base/text.h"
#include "job.h"

static const char *our_label(struct editor *e, const struct node *object)
{
    return text_of(node_get(e, node_get(e, node_get(e, object, "metadata"), "labels"), "rollcall"));
}

bool is_disabled(struct editor *e, const struct node *object)
{
    return text_equal(our_label(e, object), "disabled");
}

bool is_enabled(struct editor *e, const struct node *object)
{
    return text_equal(our_label(e, object), "enabled");
}

/* The sidecar goes first, so that the other init containers can ask it. */
static struct node *open_sidecar(struct editor *e, struct node *spec)
{
    const struct node *clash =
        find_item(e, node_find(e, spec, "containers", SEQUENCE), "name", SIDECAR_NAME);
    if (clash)
        refuse_at(e, clash->line,
                  "the name rollcall is the sidecar's; settings for it go under initContainers");
    struct node *containers = node_edit(e, spec, "initContainers", SEQUENCE);
    if (!find_item(e, containers, "name", SIDECAR_NAME))
        node_insert(e, containers, 0, new_mapping(e, "name", new_text(e, SIDECAR_NAME), NULL));
    return edit_item(e, containers, find_item(e, containers, "name", SIDECAR_NAME));
}

struct pod *pod_open(struct job *job, struct node *holder, const char *key)
{
    struct editor *e = job->e;
    if (is_disabled(e, node_get(e, holder, key)))
        return NULL;
    const char *path = arena_printf(&e->arena, "%s.spec.containers", key);
    if (!length_of(node_find(e, holder, path, SEQUENCE)))
        refuse_at(e, line_of(e, holder, path), "expected %s, with a container in it", path);
    if (++job->injection->pod_count > MAX_POD_TEMPLATES)
        refuse_at(e, holder->line, "the input has more than %d pod templates", MAX_POD_TEMPLATES);
    if (e->failed)
        return NULL;

    struct pod *pod = arena_alloc(&e->arena, sizeof *pod);
    pod->job = job;
    pod->template = node_edit(e, holder, key, MAPPING);
    pod->spec = node_edit(e, pod->template, "spec", MAPPING);
    pod->sidecar = open_sidecar(e, pod->spec);
    pod->variables = new_node(e, SEQUENCE);
    pod->mounts = new_node(e, SEQUENCE);
    pod->next = job->pods;
    job->pods = pod;

    const struct inject_config *config = job->injection->config;
    for (size_t i = 0; i < config->flag_count; i++)
        if (config->flags[i].is_for_sidecar)
            pod_offer_flag(pod, config->flags[i].name, config->flags[i].value);
    return pod;
}

void pod_stand_alone(struct pod *pod)
{
    pod->needs_names = false;
    pod_offer_flag(pod, "num-nodes", "1");
    pod_offer_flag(pod, "node-rank", "0");
    if (pod->job->name)
        pod_offer_flag(pod, "job", pod->job->name);
}

bool pod_is_on_host_network(const struct pod *pod)
{
    return find_switch(pod->job->e, pod->spec, "hostNetwork", false);
}

struct node *find_variable(struct editor *e, struct node *container, const char *name)
{
    return find_item(e, node_find(e, container, "env", SEQUENCE), "name", name);
}

/* Kubernetes would expand $(NAME) in the value. */
struct node *new_variable(struct editor *e, const char *name, const char *value)
{
    AUTO_BUF struct buf escaped = {0};
    for (const char *c = value; *c; c++)
        buf_printf(&escaped, *c == '$' ? "$%c" : "%c", *c);
    return new_mapping(e, "name", new_text(e, name), "value",
                       new_text(e, arena_strdup(&e->arena, buf_text(&escaped))), NULL);
}

const char *variable_of_flag(struct editor *e, const char *flag)
{
    char *name = arena_printf(&e->arena, "ROLLCALL_%s", flag);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return name;
}

void offer_variable(struct editor *e, struct node *container, struct node *variable)
{
    const char *name = find_text(e, variable, "name"), *value = find_text(e, variable, "value");
    struct node *own = find_variable(e, container, name);
    const char *own_value = find_text(e, own, "value");
    if (!own)
        node_append(e, node_edit(e, container, "env", SEQUENCE), variable);
    else if (value && own_value && !text_equal(value, own_value))
        note_at(e, own->line, "keeping its own %s=%.100s, in place of %.100s", name, own_value,
                value);
}

void pod_offer_flag(struct pod *pod, const char *flag, const char *value)
{
    struct editor *e = pod->job->e;
    const char *name = variable_of_flag(e, flag), *own = sidecar_argument(pod, flag);
    if (find_item(e, pod->variables, "name", name))
        return;
    if (!own)
        node_append(e, pod->variables, new_variable(e, name, value));
    else if (!text_equal(own, value))
        note_at(e, line_of(e, pod->sidecar, "args"),
                "keeping its own --%s=%.100s, in place of %.100s", flag, own, value);
}

struct node *find_mount(struct editor *e, struct node *container, const char *path)
{
    const struct node *mounts = node_find(e, container, "volumeMounts", SEQUENCE);
    struct node *deepest = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < length_of(mounts); i++) {
        const char *directory = find_text(e, mounts->items[i], "mountPath");
        size_t length = directory ? strlen(directory) : 0;
        while (length && directory[length - 1] == '/')
            length--;
        if (length > longest && strncmp(path, directory, length) == 0 &&
            (path[length] == '/' || !path[length])) {
            deepest = mounts->items[i];
            longest = length;
        }
    }
    return deepest;
}

void pod_offer_volume(struct pod *pod, const char *name)
{
    struct editor *e = pod->job->e;
    struct node *volumes = node_edit(e, pod->spec, "volumes", SEQUENCE);
    if (!find_item(e, volumes, "name", name))
        node_append(
            e, volumes,
            new_mapping(e, "name", new_text(e, name), "emptyDir", new_node(e, MAPPING), NULL));
}
