/*
 * Fills in the pod's `rollcall` entry from the sidecar's definition. What the user wrote there
 * wins: a variable, mount or volume by its name, a field of securityContext, and any other field
 * whole. The kustomize component follows the same rules.
 */
#include "base/embed.h"
#include "base/endpoint.h"
#include "base/text.h"
#include "documents.h"
#include "job.h"

#define TOKEN_VOLUME "rollcall-token"

EMBED(sidecar_yaml, "k8s/sidecar/sidecar.yaml");

struct node *sidecar_definition(struct editor *e)
{
    struct manifest manifest = {"sidecar.yaml", sidecar_yaml,
                                (size_t)((uintptr_t)sidecar_yaml_end - (uintptr_t)sidecar_yaml)};
    struct documents documents = {0};
    read_manifest(e, &manifest, &documents);
    return node_find(e, documents.first->root, "spec.template.spec", MAPPING);
}

static struct node *defined_sidecar(const struct pod *pod)
{
    return node_find(pod->job->e, pod->job->injection->definition, "initContainers", SEQUENCE)
        ->items[0];
}

const char *sidecar_argument(const struct pod *pod, const char *flag)
{
    const struct node *words = node_find(pod->job->e, pod->sidecar, "args", SEQUENCE);
    for (size_t i = length_of(words); i-- > 0;) {
        const char *word = text_of(words->items[i]);
        const char *name = word ? text_after(word, "--") : NULL;
        const char *rest = name ? text_after(name, flag) : NULL;
        if (rest && *rest == '=')
            return rest + 1;
        if (rest && !*rest) {
            const char *next = i + 1 < words->count ? text_of(words->items[i + 1]) : NULL;
            return next && !text_after(next, "--") ? next : "true";
        }
    }
    return NULL;
}

const char *own_token_secret(const struct pod *pod)
{
    struct editor *e = pod->job->e;
    struct node *volume =
        find_item(e, node_find(e, pod->spec, "volumes", SEQUENCE), "name", TOKEN_VOLUME);
    return find_text(e, volume, "secret.secretName");
}

long sidecar_port(const struct pod *pod)
{
    struct editor *e = pod->job->e;
    const char *address = sidecar_argument(pod, "listen");
    if (!address)
        address = find_text(e, find_variable(e, pod->sidecar, "ROLLCALL_LISTEN"), "value");
    struct endpoint at;
    struct error ignored;
    if (address && endpoint_parse(address, &at, &ignored) && at.port > 0 &&
        !host_is_loopback(at.host))
        return at.port;
    refuse_at(
        e, pod->sidecar->line ? pod->sidecar->line : pod->spec->line,
        "the sidecar's --listen: expected a fixed port that the kubelet and the other pods can "
        "reach, such as :7655");
    return 0;
}

bool sidecar_has_flag(const struct pod *pod, const char *flag)
{
    struct editor *e = pod->job->e;
    const char *name = variable_of_flag(e, flag);
    return sidecar_argument(pod, flag) || find_variable(e, pod->sidecar, name) ||
           find_item(e, pod->variables, "name", name);
}

/* Whether the user gives the sidecar a token in some other way than the definition's file. */
static bool has_token_elsewhere(const struct pod *pod)
{
    struct editor *e = pod->job->e;
    const char *name = "ROLLCALL_TOKEN_FILE", *file = sidecar_argument(pod, "token-file");
    if (!file)
        file = find_text(e, find_variable(e, pod->sidecar, name), "value");
    if (!file)
        return sidecar_has_flag(pod, "token");
    return !text_equal(file, find_text(e, find_variable(e, defined_sidecar(pod), name), "value"));
}

/* The Secret is optional, because a collector's or a webhook's trouble must never stop a job. */
static void offer_secret(struct pod *pod, const char *flag, const char *secret, const char *key)
{
    struct editor *e = pod->job->e;
    if (sidecar_has_flag(pod, flag) ||
        sidecar_has_flag(pod, arena_printf(&e->arena, "%s-file", flag)))
        return;
    struct node *reference = new_mapping(e, "name", new_text(e, secret), "key", new_text(e, key),
                                         "optional", new_plain(e, "true"), NULL);
    offer_variable(e, pod->sidecar,
                   new_mapping(e, "name", new_text(e, variable_of_flag(e, flag)), "valueFrom",
                               new_mapping(e, "secretKeyRef", reference, NULL), NULL));
}

/* The definition's variables go first, so that the user's can refer to them. */
static void add_variables(struct pod *pod, bool has_own_token)
{
    struct editor *e = pod->job->e;
    for (size_t i = 0; i < pod->variables->count; i++)
        offer_variable(e, pod->sidecar, pod->variables->items[i]);
    const struct inject_config *config = pod->job->injection->config;
    if (sidecar_has_flag(pod, "collector"))
        offer_secret(pod, "collector-token", config->collector_secret, "token");
    if (config->notify_secret)
        offer_secret(pod, "notify", config->notify_secret, "url");

    const struct node *defined = node_find(e, defined_sidecar(pod), "env", SEQUENCE);
    struct node *variables = node_edit(e, pod->sidecar, "env", SEQUENCE);
    for (size_t i = 0, added = 0; i < defined->count; i++) {
        const char *name = find_text(e, defined->items[i], "name");
        if (!find_item(e, variables, "name", name) &&
            !(has_own_token && text_equal(name, "ROLLCALL_TOKEN_FILE")))
            node_insert(e, variables, added++, defined->items[i]);
    }
}

static void add_volume(struct pod *pod, const char *name)
{
    struct editor *e = pod->job->e;
    struct node *volumes = node_edit(e, pod->spec, "volumes", SEQUENCE);
    if (find_item(e, volumes, "name", name))
        return;
    const struct node *defined = node_find(e, pod->job->injection->definition, "volumes", SEQUENCE);
    struct node *volume = copy_of(e, find_item(e, defined, "name", name));
    if (text_equal(name, TOKEN_VOLUME))
        node_set(e, node_edit(e, volume, "secret", MAPPING), "secretName",
                 new_text(e, provide_token_secret(pod->job)));
    node_append(e, volumes, volume);
}

static bool add_mount(struct pod *pod, struct node *mount)
{
    struct editor *e = pod->job->e;
    struct node *mounts = node_edit(e, pod->sidecar, "volumeMounts", SEQUENCE);
    if (find_item(e, mounts, "mountPath", find_text(e, mount, "mountPath")))
        return false;
    node_append(e, mounts, mount);
    return true;
}

static void add_mounts(struct pod *pod, bool has_own_token)
{
    struct editor *e = pod->job->e;
    const struct node *defined = node_find(e, defined_sidecar(pod), "volumeMounts", SEQUENCE);
    for (size_t i = 0; i < defined->count; i++) {
        const char *name = find_text(e, defined->items[i], "name");
        if (!(has_own_token && text_equal(name, TOKEN_VOLUME)) && add_mount(pod, defined->items[i]))
            add_volume(pod, name);
    }
    for (size_t i = 0; i < pod->mounts->count; i++)
        add_mount(pod, pod->mounts->items[i]);
}

/* The probes find the port by its name. */
static void add_port(struct pod *pod)
{
    struct editor *e = pod->job->e;
    const char *number = arena_printf(&e->arena, "%ld", sidecar_port(pod));
    struct node *ports = node_edit(e, pod->sidecar, "ports", SEQUENCE);
    struct node *defined = node_find(e, defined_sidecar(pod), "ports", SEQUENCE)->items[0];
    struct node *port = find_item(e, ports, "name", find_text(e, defined, "name"));
    if (!port) {
        port = copy_of(e, defined);
        node_set(e, port, "containerPort", new_plain(e, number));
        node_append(e, ports, port);
    } else if (!text_equal(find_text(e, port, "containerPort"), number)) {
        refuse_at(e, port->line,
                  "the sidecar listens on port %s, so this containerPort must be that", number);
    }

    const struct node *containers = node_find(e, pod->spec, "containers", SEQUENCE);
    for (size_t i = 0; i < containers->count; i++) {
        const struct node *clash = find_item(
            e, node_find(e, containers->items[i], "ports", SEQUENCE), "containerPort", number);
        if (clash)
            refuse_at(e, clash->line,
                      "port %s is the sidecar's; give it another with --listen :PORT", number);
    }
}

static void fill_in(struct editor *e, struct node *mapping, const struct node *defaults)
{
    for (size_t i = 0; i < defaults->count; i += 2)
        set_if_absent(e, mapping, defaults->items[i]->text, defaults->items[i + 1]);
}

/* On the host's network, loopback is every process of the node, and DNS is the node's. */
static void adapt_to_host_network(struct pod *pod)
{
    struct editor *e = pod->job->e;
    pod_offer_flag(pod, "trust-loopback", "false");
    if (!pod->needs_names)
        return;
    set_if_absent(e, pod->spec, "dnsPolicy", new_text(e, "ClusterFirstWithHostNet"));
    const char *policy = find_text(e, pod->spec, "dnsPolicy");
    if (text_equal(policy, "ClusterFirst") || text_equal(policy, "Default"))
        refuse_at(e, line_of(e, pod->spec, "dnsPolicy"),
                  "with hostNetwork and dnsPolicy %s, the pods cannot look each other up; use "
                  "ClusterFirstWithHostNet",
                  policy);
}

static void check_own_entry(struct pod *pod)
{
    struct editor *e = pod->job->e;
    const struct node *words = node_find(e, pod->sidecar, "args", SEQUENCE);
    if (length_of(words) && !node_get(e, pod->sidecar, "command") &&
        !text_equal(text_of(words->items[0]), "serve"))
        refuse_at(e, words->line, "the sidecar's args must start with serve");

    const char *image = pod->job->injection->config->image;
    const char *own = find_text(e, pod->sidecar, "image");
    if (image && own && !text_equal(image, own))
        note_at(e, line_of(e, pod->sidecar, "image"),
                "keeping its own image %.300s, in place of %s", own, image);
}

void add_sidecar(struct pod *pod)
{
    struct editor *e = pod->job->e;
    struct node *defined = defined_sidecar(pod);
    const char *image = pod->job->injection->config->image;
    check_own_entry(pod);
    if (pod_is_on_host_network(pod))
        adapt_to_host_network(pod);

    bool has_own_token = has_token_elsewhere(pod);
    set_if_absent(e, pod->sidecar, "image",
                  image ? new_text(e, image) : node_get(e, defined, "image"));
    set_if_absent(e, pod->sidecar, "restartPolicy", node_get(e, defined, "restartPolicy"));
    add_variables(pod, has_own_token);
    add_port(pod);
    add_mounts(pod, has_own_token);
    settle_resources(pod, node_find(e, defined, "resources", MAPPING));
    fill_in(e, pod->sidecar, defined);
    fill_in(e, node_edit(e, pod->sidecar, "securityContext", MAPPING),
            node_find(e, defined, "securityContext", MAPPING));
    set_if_absent(e, node_edit(e, pod->template, "metadata.labels", MAPPING), "rollcall",
                  new_text(e, "enabled"));
}
