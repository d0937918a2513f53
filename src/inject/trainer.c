/* The training container: which one it is, and `rollcall run` in front of its command. */
#include "base/text.h"
#include "io/process/termination_log.h"
#include "job.h"

#define INSTALLER_NAME "install-rollcall"
#define BINARY_VOLUME "rollcall-bin"
#define BINARY_DIRECTORY "/opt/rollcall"

static bool names_rollcall(const char *word)
{
    const char *slash = word ? strrchr(word, '/') : NULL;
    return text_equal(slash ? slash + 1 : word, "rollcall");
}

/* Looks for `rollcall run ... --` on a line of a shell script that is no comment. */
static bool script_calls_rollcall_run(const char *script)
{
    AUTO_FREE char *lines = xstrdup(script);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *call = strstr(line, "rollcall run ");
        if (call && !memchr(line, '#', (size_t)(call - line)) && strpbrk(call, "-\\"))
            return true;
    }
    return false;
}

bool calls_rollcall_run(struct editor *e, struct node *container)
{
    const struct node *lists[] = {node_find(e, container, "command", SEQUENCE),
                                  node_find(e, container, "args", SEQUENCE)};
    const char *previous = NULL;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < length_of(lists[list]); i++) {
            const char *word = text_of(lists[list]->items[i]);
            if ((names_rollcall(previous) && text_equal(word, "run")) ||
                script_calls_rollcall_run(word))
                return true;
            previous = word;
        }
    }
    return false;
}

static struct node *container_from_flags(struct pod *pod, const struct node *containers)
{
    struct editor *e = pod->job->e;
    struct injection *injection = pod->job->injection;
    struct node *chosen = NULL;
    for (size_t i = 0; i < injection->config->container_count; i++) {
        struct node *named = find_item(e, containers, "name", injection->config->containers[i]);
        if (named && chosen && named != chosen)
            refuse_at(e, named->line, "--container names two containers of this pod");
        injection->was_container_found[i] |= named != NULL;
        chosen = named ? named : chosen;
    }
    return chosen;
}

/* The container that an earlier injection or the user has prepared. */
static struct node *prepared_container(struct editor *e, const struct node *containers)
{
    for (size_t i = 0; i < containers->count; i++)
        if (calls_rollcall_run(e, containers->items[i]))
            return containers->items[i];
    for (size_t i = 0; i < containers->count; i++)
        if (find_item(e, node_find(e, containers->items[i], "volumeMounts", SEQUENCE), "name",
                      BINARY_VOLUME))
            return containers->items[i];
    return NULL;
}

static void refuse_to_guess(struct editor *e, const struct node *containers)
{
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < containers->count && i < 10; i++) {
        const char *name = find_text(e, containers->items[i], "name");
        buf_printf(&names, "%s%.63s", i ? ", " : "", name ? name : "one with no name");
    }
    refuse_at(e, containers->line, "say with --container which of these trains: %s",
              buf_text(&names));
}

static struct node *only_with_accelerators(struct editor *e, const struct node *containers)
{
    struct node *found = NULL;
    for (size_t i = 0; i < containers->count; i++) {
        if (!asks_for_accelerators(e, containers->items[i]))
            continue;
        if (found)
            return NULL;
        found = containers->items[i];
    }
    return found;
}

static void choose_trainer(struct pod *pod)
{
    struct editor *e = pod->job->e;
    struct node *containers = node_edit(e, pod->spec, "containers", SEQUENCE);
    struct node *prepared = prepared_container(e, containers);
    struct node *chosen = container_from_flags(pod, containers);
    if (chosen && prepared && chosen != prepared && !calls_rollcall_run(e, chosen) &&
        calls_rollcall_run(e, prepared))
        refuse_at(e, prepared->line,
                  "this container calls rollcall run, and only one in a pod can; --container names "
                  "another");
    if (!chosen)
        chosen = prepared ? prepared : find_item(e, containers, "name", pod->job->kind->trainer);
    if (!chosen && containers->count > 1)
        chosen = only_with_accelerators(e, containers);
    if (!chosen && containers->count > 1)
        refuse_to_guess(e, containers);
    pod->trainer = edit_item(e, containers, chosen ? chosen : containers->items[0]);
}

struct pod *open_training_pod(struct job *job, struct node *holder, const char *key,
                              bool needs_names)
{
    struct pod *pod = pod_open(job, holder, key);
    if (pod) {
        choose_trainer(pod);
        pod->needs_names = needs_names;
    }
    return pod;
}

const char *trainer_flag(const struct pod *pod, const char *flag)
{
    struct editor *e = pod->job->e;
    const struct inject_config *config = pod->job->injection->config;
    struct node *own = find_variable(e, pod->trainer, variable_of_flag(e, flag));
    for (size_t i = 0; !own && i < config->flag_count; i++)
        if (text_equal(config->flags[i].name, flag))
            return config->flags[i].value;
    return find_text(e, own, "value");
}

static bool has_word_with(struct editor *e, struct node *container, const char *text)
{
    const struct node *lists[] = {node_find(e, container, "command", SEQUENCE),
                                  node_find(e, container, "args", SEQUENCE)};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < length_of(lists[list]); i++)
            if (text_of(lists[list]->items[i]) && strstr(lists[list]->items[i]->text, text))
                return true;
    return false;
}

bool trainer_has_barrier(const struct pod *pod)
{
    static const char *const flags[] = {"--env", "--wait-timeout", "--restarts"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *value = trainer_flag(pod, flags[i] + strlen("--"));
        if ((value && !text_equal(value, "0")) ||
            has_word_with(pod->job->e, pod->trainer, flags[i]))
            return true;
    }
    return false;
}

static struct node *new_binary_mount(struct editor *e)
{
    return new_mapping(e, "name", new_text(e, BINARY_VOLUME), "mountPath",
                       new_text(e, BINARY_DIRECTORY), NULL);
}

static struct node *new_words(struct editor *e, const char *first, const char *second)
{
    struct node *words = new_node(e, SEQUENCE);
    words->is_flow = true;
    node_append(e, words, new_text(e, first));
    node_append(e, words, new_text(e, second));
    return words;
}

/* It takes the sidecar's settings, so whatever policy or quota admits one admits the other. */
static void add_installer(struct pod *pod)
{
    static const char *const shared[] = {"image", "imagePullPolicy", "resources",
                                         "securityContext"};
    struct editor *e = pod->job->e;
    struct node *containers = node_edit(e, pod->spec, "initContainers", SEQUENCE);
    if (!find_item(e, containers, "name", INSTALLER_NAME)) {
        size_t at = 0;
        while (containers->items[at] != pod->sidecar)
            at++;
        node_insert(e, containers, at + 1,
                    new_mapping(e, "name", new_text(e, INSTALLER_NAME), NULL));
    }
    struct node *installer =
        edit_item(e, containers, find_item(e, containers, "name", INSTALLER_NAME));
    set_if_absent(e, installer, "args", new_words(e, "install", BINARY_DIRECTORY));
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        set_if_absent(e, installer, shared[i], node_get(e, pod->sidecar, shared[i]));
    if (!find_mount(e, installer, BINARY_DIRECTORY))
        node_append(e, node_edit(e, installer, "volumeMounts", SEQUENCE), new_binary_mount(e));
    pod_offer_volume(pod, BINARY_VOLUME);
}

static void provide_binary(struct pod *pod)
{
    struct editor *e = pod->job->e;
    struct node *mounts = node_edit(e, pod->trainer, "volumeMounts", SEQUENCE);
    struct node *mount = find_item(e, mounts, "mountPath", BINARY_DIRECTORY);
    if (!mount)
        node_append(e, mounts, new_binary_mount(e));
    if (!mount || text_equal(find_text(e, mount, "name"), BINARY_VOLUME))
        add_installer(pod);
    else if (!calls_rollcall_run(e, pod->trainer))
        refuse_at(e, mount->line,
                  BINARY_DIRECTORY " is where rollcall's binary goes; mount this "
                                   "elsewhere");
}

/* The sidecar asks for the token even on loopback, so `run` gets it from the same place. */
static void share_token(struct pod *pod)
{
    struct editor *e = pod->job->e;
    struct node *variable = find_variable(e, pod->sidecar, "ROLLCALL_TOKEN_FILE");
    const char *file = sidecar_argument(pod, "token-file"), *token = sidecar_argument(pod, "token");
    if (!file && !token)
        file = find_text(e, variable, "value");
    struct node *mount = file ? find_mount(e, pod->sidecar, file) : NULL;
    if (mount && !find_item(e, node_find(e, pod->trainer, "volumeMounts", SEQUENCE), "mountPath",
                            find_text(e, mount, "mountPath")))
        node_append(e, node_edit(e, pod->trainer, "volumeMounts", SEQUENCE), mount);

    variable = file    ? new_variable(e, "ROLLCALL_TOKEN_FILE", file)
               : token ? new_variable(e, "ROLLCALL_TOKEN", token)
                       : find_variable(e, pod->sidecar, "ROLLCALL_TOKEN");
    if (variable && !find_variable(e, pod->trainer, find_text(e, variable, "name")))
        node_append(e, node_edit(e, pod->trainer, "env", SEQUENCE), variable);
}

static bool trusts_loopback(const struct pod *pod)
{
    struct editor *e = pod->job->e;
    const char *value = sidecar_argument(pod, "trust-loopback");
    if (!value)
        value = find_text(e, find_variable(e, pod->sidecar, "ROLLCALL_TRUST_LOOPBACK"), "value");
    return text_equal(value, "true");
}

static void add_variables(struct pod *pod)
{
    struct editor *e = pod->job->e;
    const char *url = arena_printf(&e->arena, "http://127.0.0.1:%ld", sidecar_port(pod));
    offer_variable(e, pod->trainer, new_variable(e, "ROLLCALL_URL", url));
    if (!trusts_loopback(pod))
        share_token(pod);
    const char *message_path = find_text(e, pod->trainer, "terminationMessagePath");
    if (message_path && !text_equal(message_path, USUAL_TERMINATION_LOG))
        offer_variable(e, pod->trainer, new_variable(e, TERMINATION_LOG_VARIABLE, message_path));
    const struct inject_config *config = pod->job->injection->config;
    for (const struct passed_flag *flag = config->flags; flag < config->flags + config->flag_count;
         flag++)
        if (flag->is_for_run)
            offer_variable(e, pod->trainer,
                           new_variable(e, variable_of_flag(e, flag->name), flag->value));
}

void prefix_command(struct editor *e, struct node *container, const char *const *words)
{
    struct node *command = node_edit(e, container, "command", SEQUENCE);
    for (size_t i = 0; words[i]; i++)
        node_insert(e, command, i, new_text(e, words[i]));
}

static void wrap_command(struct pod *pod)
{
    struct editor *e = pod->job->e;
    if (!length_of(node_find(e, pod->trainer, "command", SEQUENCE))) {
        note_at(e, pod->trainer->line,
                "this container has no command, and its image's ENTRYPOINT is not known here, so "
                "nothing watches it; add command: [" RUN_PREFIX ", ENTRYPOINT...]");
        return;
    }
    prefix_command(e, pod->trainer,
                   (const char *[]){BINARY_DIRECTORY "/rollcall", "run", "--", NULL});
}

void wrap_trainer(struct pod *pod)
{
    provide_binary(pod);
    add_variables(pod);
    if (!calls_rollcall_run(pod->job->e, pod->trainer))
        wrap_command(pod);
}
