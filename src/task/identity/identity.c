#include "task/identity/identity.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/process/own_environment.h"
#include "task/environment.h"
#include "task/launchers/detect.h"

#define DEFAULT_LABELS "/etc/podinfo/labels"
#define DEFAULT_ANNOTATIONS "/etc/podinfo/annotations"
#define ACCOUNT_NAMESPACE "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
#define SAGEMAKER_CONFIG "/opt/ml/input/config/resourceconfig.json"

enum { MAX_FILE_BYTES = 4 * MIB };

struct identity {
    const struct identity_config *config;
    json_t *own_env, *posted_env;
    json_t *env; /* the second laid over the first */
    json_t *pod_labels;
    char *account_namespace;
    struct task *task; /* NULL if the facts are malformed; `problem` then says how */
    struct error problem;
    uint64_t revision;
};

static char *read_if_present(const char *path)
{
    AUTO_BUF struct buf contents = {0};
    struct error ignored;
    return file_read(path, MAX_FILE_BYTES, &contents, &ignored)
               ? xstrdup(text_trim(buf_text(&contents)))
               : NULL;
}

/* A file that was asked for by name must be there. The default one need not. */
static bool read_labels(const char *flag, const char *given, const char *usual, json_t **labels,
                        struct error *err)
{
    const char *path = given ? given : usual;
    AUTO_BUF struct buf contents = {0};
    if (!file_read(path, MAX_FILE_BYTES, &contents, err)) {
        if (!given && err->kind == ERR_NOT_FOUND)
            return true;
        err->kind = given ? ERR_UNAVAILABLE : ERR_ENVIRONMENT;
        return fail_within(err, "%s: ", flag);
    }
    *labels = labels_parse(buf_text(&contents), contents.size, err);
    if (*labels)
        return true;
    err->kind = ERR_ENVIRONMENT;
    return fail_within(err, "%s %s: ", flag, path);
}

static json_t *merged_env(const struct identity *identity, json_t *posted_env)
{
    json_t *env = must(json_copy(identity->own_env));
    if (posted_env)
        json_object_update(env, posted_env);
    return env;
}

struct task *identity_try(const struct identity *identity, json_t *posted_env, struct error *err)
{
    const struct identity_config *config = identity->config;
    json_auto_t *labels = NULL;
    json_auto_t *annotations = NULL;
    if (!read_labels("--labels-file", config->labels_file, DEFAULT_LABELS, &labels, err) ||
        !read_labels("--annotations-file", config->annotations_file, DEFAULT_ANNOTATIONS,
                     &annotations, err))
        return NULL;

    char hostname[HOST_NAME_MAX + 1] = "";
    gethostname(hostname, sizeof hostname - 1);
    json_auto_t *env = merged_env(identity, posted_env);
    AUTO_FREE char *sagemaker_config = read_if_present(SAGEMAKER_CONFIG);
    struct task_inputs inputs = {.env = env,
                                 .labels = labels,
                                 .annotations = annotations,
                                 .kernel_hostname = hostname,
                                 .account_namespace = identity->account_namespace,
                                 .sagemaker_config = sagemaker_config,
                                 .overrides = config->overrides};
    return task_detect(&inputs, err);
}

void identity_adopt(struct identity *identity, json_t *posted_env, struct task *task)
{
    task_free(identity->task);
    json_decref(identity->posted_env);
    json_decref(identity->env);
    identity->task = task;
    identity->posted_env = json_incref(posted_env);
    identity->env = merged_env(identity, posted_env);
    identity->revision++;
}

struct identity *identity_new(const struct identity_config *config, struct error *err)
{
    if (!task_check_overrides(&config->overrides, err) || !address_check(&config->addresses, err))
        return NULL;
    struct identity *identity = xcalloc(1, sizeof *identity);
    identity->config = config;
    identity->own_env = process_own_environment();
    identity->account_namespace = read_if_present(ACCOUNT_NAMESPACE);
    read_labels("--labels-file", config->labels_file, DEFAULT_LABELS, &identity->pod_labels,
                &identity->problem);
    identity_adopt(identity, NULL, identity_try(identity, NULL, &identity->problem));
    if (identity->task || identity->problem.kind == ERR_ENVIRONMENT)
        return identity;
    error_set(err, ERR_MALFORMED, "%s", identity->problem.detail);
    identity_free(identity);
    return NULL;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    task_free(identity->task);
    json_decref(identity->own_env);
    json_decref(identity->pod_labels);
    json_decref(identity->posted_env);
    json_decref(identity->env);
    free(identity->account_namespace);
    free(identity);
}

const struct task *identity_task(const struct identity *identity, struct error *err)
{
    if (!identity->task)
        *err = identity->problem;
    return identity->task;
}

const char *identity_variable(const struct identity *identity, const char *name)
{
    return json_string_value(json_object_get(identity->env, name));
}

const char *identity_namespace(const struct identity *identity)
{
    return identity->task ? identity->task->namespace : identity->config->overrides.namespace;
}

const json_t *identity_pod_labels(const struct identity *identity)
{
    return identity->pod_labels;
}

uint64_t identity_revision(const struct identity *identity)
{
    return identity->revision;
}

struct address_inputs identity_address_inputs(const struct identity *identity, struct arena *arena)
{
    struct address_inputs inputs = identity->config->addresses;
    const char *namespaces[] = {
        identity->config->overrides.namespace, identity_variable(identity, "MILES_K8S_NAMESPACE"),
        identity_variable(identity, "POD_NAMESPACE"), identity->account_namespace};
    for (size_t i = 0; i < COUNT_OF(namespaces) && !inputs.namespace; i++)
        inputs.namespace = namespaces[i];
    const char *release = identity_variable(identity, "MILES_K8S_RELEASE");
    if (!inputs.run_id && release) {
        AUTO_FREE char *run_id = address_run_id_of_release(release);
        inputs.run_id = arena_strdup(arena, run_id);
    }
    return inputs;
}
