/* A posted environment and, after a line of "---", a labels file; then detection from the two. */
#include "base/json_out.h"
#include "base/limits.h"
#include "base/text.h"
#include "fuzz.h"
#include "task/environment.h"
#include "task/launch_env.h"
#include "task/launchers/detect.h"

static const char divider[] = "\n---\n";

static void require_texts(json_t *object, bool are_variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const char *text = json_string_value(value);
        REQUIRE(text && strlen(text) == json_string_length(value));
        REQUIRE(utf8_is_valid(text, strlen(text)));
        REQUIRE(!are_variables || task_reads_variable(name));
    }
}

/* What is kept is stored as JSON, and must read back as itself. */
static void require_stable(const json_t *env)
{
    AUTO_BUF struct buf text = {0};
    json_out_value(&text, env);
    struct error err;
    json_auto_t *again = environment_parse(buf_text(&text), text.size, &err);
    REQUIRE(json_equal(env, again));
}

static bool is_within(long rank, long count)
{
    return rank >= UNKNOWN && (count == UNKNOWN || (count > 0 && rank < count));
}

static void require_consistent(const struct task *task)
{
    REQUIRE(is_within(task->node_rank, task->num_nodes) && task->num_nodes <= MAX_HOSTS);
    REQUIRE(is_within(task->rank, task->world_size) && task->world_size <= MAX_PROCESSES);
    REQUIRE(!task->peers.hosts || (long)task->peers.count == task->num_nodes);
    REQUIRE(is_within(task->coordinator_port, UINT16_MAX + 1));

    AUTO_BUF struct buf out = {0};
    json_auto_t *document = task_to_json(task);
    json_out_value(&out, document);
    require_json(out.data, out.size);
}

static void require_launch_variables(const struct task *task)
{
    static const char *const targets[] = {"torchrun", "torch", "jax", "tensorflow"};
    static const char *const formats[] = {"sh", "dotenv", "json"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct error err = {0};
        json_auto_t *variables = launch_env(task, targets[i], &err);
        if (!variables)
            require_reason(&err);
        for (size_t j = 0; variables && j < COUNT_OF(formats); j++) {
            AUTO_BUF struct buf out = {0};
            REQUIRE(launch_env_render(variables, formats[j], &out, &err) && out.size);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *end = text + size;
    const char *cut = memmem(text, size, divider, strlen(divider));
    const char *labels_text = cut ? cut + strlen(divider) : end;

    struct error err = {0};
    json_auto_t *labels = labels_parse(labels_text, (size_t)(end - labels_text), &err);
    json_auto_t *env =
        labels ? environment_parse(text, (size_t)((cut ? cut + 1 : end) - text), &err) : NULL;
    if (!env) {
        require_reason(&err);
        return 0;
    }
    require_texts(labels, false);
    require_texts(env, true);
    require_stable(env);

    struct task_inputs inputs = {
        .env = env,
        .labels = labels,
        .annotations = labels,
        .kernel_hostname = "box",
        .overrides = {.index = UNKNOWN,
                      .node_rank = UNKNOWN,
                      .num_nodes = UNKNOWN,
                      .coordinator_port = UNKNOWN,
                      .nproc_per_node = UNKNOWN},
    };
    struct task *task = task_detect(&inputs, &err);
    if (!task) {
        REQUIRE(err.kind == ERR_ENVIRONMENT && *err.detail);
        return 0;
    }
    require_consistent(task);
    require_launch_variables(task);
    task_free(task);
    return 0;
}
