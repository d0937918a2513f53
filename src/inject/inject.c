/* Goes through the documents twice: to learn which objects they hold, and to change the jobs. */
#include "inject/inject.h"

#include "base/limits.h"
#include "base/text.h"
#include "documents.h"
#include "kinds.h"

/* The objects in a List, such as `kubectl get` prints; or NULL. */
static struct node *items_of(struct editor *e, const struct node *object)
{
    if (!text_equal(text_of(node_get(e, object, "kind")), "List"))
        return NULL;
    struct node *items = node_get(e, object, "items");
    return length_of(items) ? items : NULL;
}

static void index_objects(struct injection *injection, struct node *object)
{
    if (object->kind != MAPPING)
        refuse_at(injection->e, object->line,
                  "expected a Kubernetes object, with apiVersion and kind");
    const struct node *items = items_of(injection->e, object);
    for (size_t i = 0; i < length_of(items); i++)
        index_objects(injection, items->items[i]);
    injection->object_count += !items;
    index_object(injection, object);
}

/* All of a job's pods need the same token, so a Secret that one of them names serves them all. */
static void settle_token_secret(struct job *job)
{
    const char *asked = job->injection->config->token_secret;
    job->token_secret = asked;
    for (const struct pod *pod = job->pods; pod; pod = pod->next) {
        const char *own = own_token_secret(pod);
        if (own && asked && !text_equal(own, asked))
            note_at(job->e, line_of(job->e, pod->spec, "volumes"),
                    "keeping its own Secret %.253s, in place of %s", own, asked);
        job->token_secret = own ? own : job->token_secret;
    }
}

static struct node *inject_job(struct injection *injection, const struct kind *kind,
                               struct node *object, struct node *additions)
{
    struct editor *e = injection->e;
    const char *name = find_text(e, object, "metadata.name");
    const char *stem = name ? name : find_text(e, object, "metadata.generateName");
    if (!stem) {
        refuse_at(e, object->line, "this %s has no metadata.name", kind->name);
        return object;
    }
    e->subject = arena_printf(&e->arena, "%s %.100s", kind->name, stem);
    struct job job = {.injection = injection,
                      .e = e,
                      .kind = kind,
                      .name = name,
                      .object = copy_of(e, object),
                      .additions = additions};
    if (!node_find(e, object, kind->spec, MAPPING))
        refuse_at(e, object->line, "expected %s", kind->spec);
    kind->plan(&job, node_edit(e, job.object, kind->spec, MAPPING));
    settle_token_secret(&job);
    for (struct pod *pod = job.pods; pod && !e->failed; pod = pod->next) {
        add_sidecar(pod);
        if (pod->trainer)
            wrap_trainer(pod);
    }
    e->subject = NULL;
    return job.pods || job.is_changed ? job.object : object;
}

/* One job that is refused leaves no trace, and does not take the rest of the input with it. */
static struct node *try_job(struct injection *injection, const struct kind *kind,
                            struct node *object, struct node *additions)
{
    struct editor *e = injection->e;
    struct node *own_additions = new_node(e, SEQUENCE);
    size_t noted = e->notes->size;
    struct node *result = inject_job(injection, kind, object, own_additions);
    if (!e->failed || injection->pod_count > MAX_POD_TEMPLATES) {
        for (size_t i = 0; i < own_additions->count; i++) {
            index_object(injection, own_additions->items[i]);
            node_append(e, additions, own_additions->items[i]);
        }
        return result;
    }
    if (!injection->refused_count++)
        injection->first_refusal = *e->err;
    e->failed = false;
    e->notes->size = noted;
    buf_printf(e->notes, "%s (so it is left as it is)\n", e->err->detail);
    return object;
}

static bool has_containers(struct editor *e, const struct node *node)
{
    if (node->kind == MAPPING && length_of(node_get(e, node, "containers")))
        return true;
    for (size_t i = 0; node->kind != SCALAR && i < node->count; i++)
        if (has_containers(e, node->items[i]))
            return true;
    return false;
}

/* Returns the object as it is to be, and adds to `additions` whatever is to go before it. */
static struct node *inject_object(struct injection *injection, struct node *object,
                                  struct node *additions)
{
    struct editor *e = injection->e;
    const struct node *items = items_of(e, object);
    if (items) {
        struct node *list = copy_of(e, object), *changed = new_node(e, SEQUENCE);
        for (size_t i = 0; i < items->count && !e->failed; i++)
            node_append(e, changed, inject_object(injection, items->items[i], changed));
        node_set(e, list, "items", changed);
        return list;
    }
    const struct kind *kind = kind_of(e, object);
    injection->job_count += kind != NULL;
    if (e->failed || is_disabled(e, object))
        return object;
    if (kind)
        return try_job(injection, kind, object, additions);
    const char *name = text_of(node_get(e, object, "kind"));
    if (name && has_containers(e, object))
        note_at(e, object->line,
                "this %.100s is left as it is, since inject does not know its kind", name);
    return object;
}

static void check_outcome(struct injection *injection)
{
    struct editor *e = injection->e;
    const struct inject_config *config = injection->config;
    if (!e->failed && injection->refused_count &&
        injection->refused_count == injection->object_count) {
        *e->err = injection->first_refusal;
        e->failed = true;
    }
    for (size_t i = 0; i < config->container_count && !e->failed; i++) {
        if (!injection->was_container_found[i]) {
            error_set(e->err, ERR_ENVIRONMENT, "--container: no training pod has one named \"%s\"",
                      config->containers[i]);
            e->failed = true;
        }
    }
    if (!injection->job_count) {
        buf_puts(e->notes, "nothing was changed, because the input has none of these: ");
        list_kinds(e->notes);
        buf_putc(e->notes, '\n');
    }
}

/* Nothing is written until the end, because a later job may still change an added Service. */
static void inject_documents(struct injection *injection, const struct documents *documents,
                             struct buf *out)
{
    struct editor *e = injection->e;
    for (const struct document *at = documents->first; at && !e->failed; at = at->next) {
        e->file = at->file;
        if (!is_null(at->root))
            index_objects(injection, at->root);
    }
    /* For each document, the objects that it becomes, itself last. */
    struct node *results = new_node(e, SEQUENCE);
    for (const struct document *at = documents->first; at && !e->failed; at = at->next) {
        e->file = at->file;
        struct node *objects = new_node(e, SEQUENCE);
        node_append(e, objects, inject_object(injection, at->root, objects));
        node_append(e, results, objects);
    }
    check_outcome(injection);

    struct node **result = results->items;
    for (const struct document *at = documents->first; at && !e->failed; at = at->next, result++) {
        for (size_t i = 0; i < (*result)->count; i++) {
            if (nodes_equal((*result)->items[i], at->root))
                write_unchanged(out, at);
            else
                write_node(out, (*result)->items[i]);
        }
    }
}

bool inject_manifests(const struct manifest *manifests, size_t count,
                      const struct inject_config *config, struct buf *out, struct buf *notes,
                      struct error *err)
{
    struct editor editor = {.notes = notes, .err = err}, *e = &editor;
    json_auto_t *object_places = must(json_object());
    struct injection injection = {
        .e = e,
        .config = config,
        .definition = sidecar_definition(e),
        .objects = new_node(e, SEQUENCE),
        .object_places = object_places,
        .was_container_found = arena_array(&e->arena, config->container_count, sizeof(bool))};

    struct documents documents = {0};
    for (size_t i = 0; i < count && !e->failed; i++)
        read_manifest(e, &manifests[i], &documents);
    /* This is what a pipe holds when the command before us has failed. */
    if (!documents.first)
        refuse_at(e, 0, "it is empty");
    inject_documents(&injection, &documents, out);
    arena_free(&e->arena);
    return !e->failed;
}
