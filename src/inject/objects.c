/* The objects that a job needs beside it: a Secret with its token, and a headless Service. */
#include <ctype.h>

#include "base/home.h"
#include "base/random.h"
#include "base/text.h"
#include "io/net/proof.h"
#include "job.h"

#define SERVICE_LABEL "rollcall/service"
#define ANY_NAMESPACE "*"

enum { MAX_NAME_LENGTH = 63, SUFFIX_LENGTH = 6 };

static const char *key_of(struct editor *e, const char *kind, const char *namespace,
                          const char *name)
{
    return arena_printf(&e->arena, "%s/%s/%s", kind, namespace ? namespace : "", name);
}

void index_object(struct injection *injection, struct node *object)
{
    struct editor *e = injection->e;
    const struct node *metadata = node_get(e, object, "metadata");
    const char *kind = text_of(node_get(e, object, "kind"));
    bool is_core = text_equal(text_of(node_get(e, object, "apiVersion")), "v1");
    if (!(is_core ? text_equal(kind, "Service") || text_equal(kind, "Secret")
                  : kind && strstr(kind, "TrainingRuntime")))
        return;
    const char *name = text_of(node_get(e, metadata, "name"));
    if (!name)
        return;
    json_auto_t *place = json_integer((json_int_t)injection->objects->count);
    node_append(e, injection->objects, object);
    json_object_set(injection->object_places,
                    key_of(e, kind, text_of(node_get(e, metadata, "namespace")), name), place);
    if (!object->is_editable)
        json_object_set(injection->object_places, key_of(e, kind, ANY_NAMESPACE, name), place);
}

static struct node *find_object(struct job *job, const char *kind, const char *namespace,
                                const char *name)
{
    const json_t *place =
        json_object_get(job->injection->object_places, key_of(job->e, kind, namespace, name));
    return place ? job->injection->objects->items[json_integer_value(place)] : NULL;
}

struct node *find_given_object(struct job *job, const char *kind, const char *name)
{
    return name ? find_object(job, kind, ANY_NAMESPACE, name) : NULL;
}

static const char *namespace_of(struct job *job)
{
    return find_text(job->e, job->object, "metadata.namespace");
}

/* It starts with a letter and has no dots, as a Service's name must. */
static const char *own_name(struct job *job)
{
    if (job->own_name)
        return job->own_name;
    struct editor *e = job->e;
    const char *name = job->name;
    const char *stem = name ? name : find_text(e, job->object, "metadata.generateName");
    char *full = arena_printf(&e->arena, "rollcall-%s", stem ? stem : "");
    /* A job named token or collector must not replace the objects that many jobs share. */
    bool is_changed = !name || strlen(full) > MAX_NAME_LENGTH ||
                      text_equal(full, "rollcall-token") || text_equal(full, "rollcall-collector");
    for (char *c = full; *c; c++) {
        if (*c != '-' && !islower((unsigned char)*c) && !isdigit((unsigned char)*c)) {
            *c = '-';
            is_changed = true;
        }
    }
    if (!is_changed)
        return job->own_name = full;

    /* With generateName each submission is a new job, which must not meet the last one's objects.
     */
    uint64_t bits = name ? text_hash(name, strlen(name)) : random_number();
    int length = (int)strnlen(full, MAX_NAME_LENGTH - SUFFIX_LENGTH - 1);
    while (full[length - 1] == '-')
        length--;
    return job->own_name = arena_printf(&e->arena, "%.*s-%0*x", length, full, SUFFIX_LENGTH,
                                        (unsigned)(bits >> (64 - 4 * SUFFIX_LENGTH)));
}

static struct node *add_object(struct job *job, const char *kind, const char *name)
{
    struct editor *e = job->e;
    const char *namespace = namespace_of(job);
    struct node *labels =
        new_mapping(e, "app.kubernetes.io/managed-by", new_text(e, "rollcall"), NULL);
    struct node *metadata =
        new_mapping(e, "name", new_text(e, name), "namespace",
                    namespace ? new_text(e, namespace) : NULL, "labels", labels, NULL);
    /* Helm makes a hook before the rest of its chart, and the lightest hooks first. */
    struct node *hook =
        node_get(e, node_find(e, job->object, "metadata.annotations", MAPPING), "helm.sh/hook");
    if (hook)
        node_set(e, metadata, "annotations",
                 new_mapping(e, "helm.sh/hook", hook, "helm.sh/hook-weight", new_text(e, "-1000"),
                             NULL));
    struct node *object = new_mapping(e, "apiVersion", new_text(e, "v1"), "kind", new_text(e, kind),
                                      "metadata", metadata, NULL);
    node_append(e, job->additions, object);
    return object;
}

/* Applying a manifest again must not change the token under a job that runs. */
static const char *token_for(struct job *job)
{
    char *token = arena_alloc(&job->e->arena, PROOF_SIZE), secret[SECRET_SIZE];
    struct error ignored;
    if (home_read_secret(secret, true, &ignored))
        return memcpy(token, proof_derive_token(secret, own_name(job), namespace_of(job)).hex,
                      PROOF_SIZE);
    random_hex(token, PROOF_SIZE);
    return token;
}

const char *provide_token_secret(struct job *job)
{
    if (job->token_secret)
        return job->token_secret;
    struct editor *e = job->e;
    job->token_secret = own_name(job);
    if (find_object(job, "Secret", namespace_of(job), job->token_secret))
        return job->token_secret;

    node_set(e, add_object(job, "Secret", job->token_secret), "stringData",
             new_mapping(e, "token", new_text(e, token_for(job)), NULL));
    return job->token_secret;
}

void refuse_readiness_probe(struct pod *pod, const char *reason)
{
    const struct node *probe = node_get(pod->job->e, pod->trainer, "readinessProbe");
    if (!probe)
        probe = node_get(pod->job->e, pod->trainer, "startupProbe");
    if (probe && trainer_has_barrier(pod))
        refuse_at(
            pod->job->e, probe->line,
            "this probe keeps the pod unready while rollcall run waits for the others, and %s",
            reason);
}

static void check_given_service(struct pod *pod, struct node *service, const char *name)
{
    struct editor *e = pod->job->e;
    if (pod->needs_names && !text_equal(find_text(e, service, "spec.clusterIP"), "None"))
        refuse_at(e, pod->spec->line,
                  "its Service %.100s gives the pods no names, because it lacks clusterIP: None",
                  name);
    if (pod->needs_names && !find_switch(e, service, "spec.publishNotReadyAddresses", false))
        refuse_readiness_probe(pod, "its Service gives an unready pod no name; set "
                                    "publishNotReadyAddresses: true there");
}

/* An object that names no namespace goes into whichever kubectl is given, perhaps the other's. */
static struct node *find_service(struct job *job, const char *name, bool is_users_name)
{
    const char *namespace = namespace_of(job);
    struct node *service = find_object(job, "Service", namespace, name);
    if (service || !is_users_name)
        return service;
    service = find_object(job, "Service", namespace ? NULL : ANY_NAMESPACE, name);
    return service && !service->is_editable ? service : NULL;
}

const char *provide_service(struct pod *pod, struct node *holder, const char *key,
                            struct node *selector)
{
    struct job *job = pod->job;
    struct editor *e = job->e;
    const char *given = find_text(e, holder, key), *name = given ? given : own_name(job);
    struct node *service = find_service(job, name, given);
    if (!given && !job->injection->config->adds_service)
        return NULL;
    if (!given)
        node_set(e, holder, key, new_text(e, name));
    if (service && !service->is_editable) {
        check_given_service(pod, service, name);
        return name;
    }
    if (given && !text_equal(given, own_name(job))) {
        if (pod->needs_names && !node_get(e, pod->sidecar, "restartPolicy"))
            note_at(e, line_of(e, holder, key),
                    "its Service %.100s is not in the input; the pods find each other only if that "
                    "is headless, and selects them",
                    name);
        return name;
    }

    /* Jobs that share a Service have only our label in common. */
    node_set(e, node_edit(e, pod->template, "metadata.labels", MAPPING), SERVICE_LABEL,
             new_text(e, name));
    if (service || !selector)
        selector = new_mapping(e, SERVICE_LABEL, new_text(e, name), NULL);
    node_set(e, service ? service : add_object(job, "Service", name), "spec",
             new_mapping(e, "clusterIP", new_text(e, "None"), "publishNotReadyAddresses",
                         new_plain(e, "true"), "selector", selector, NULL));
    return name;
}
