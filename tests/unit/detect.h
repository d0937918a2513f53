/* Detection from a scene in one string: NAME=variable, some/label=value and --flag=value. */
#pragma once

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "task/launchers/detect.h"

static inline const char *scene_text(const json_t *flags, const char *name)
{
    return json_string_value(json_object_get(flags, name));
}

static inline long scene_number(const json_t *flags, const char *name)
{
    const char *text = scene_text(flags, name);
    return text ? strtol(text, NULL, 10) : UNKNOWN;
}

static inline struct task *detect(const char *scene, struct error *err)
{
    json_auto_t *env = json_object(), *labels = json_object(), *flags = json_object();
    AUTO_FREE char *words = xstrdup(scene);
    for (char *rest = words, *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        json_t *kind = *name == '-' ? flags : isupper((unsigned char)*name) ? env : labels;
        if (value)
            json_object_set_new(kind, name, json_string(value));
    }
    struct task_inputs inputs = {
        .env = env,
        .labels = labels,
        .kernel_hostname = "box",
        .account_namespace = scene_text(flags, "-account"),
        .sagemaker_config = scene_text(flags, "-sagemaker"),
        .overrides = {.launcher = scene_text(flags, "--launcher"),
                      .job = scene_text(flags, "--job"),
                      .namespace = scene_text(flags, "--namespace"),
                      .role = scene_text(flags, "--role"),
                      .subdomain = scene_text(flags, "--subdomain"),
                      .coordinator = scene_text(flags, "--coordinator"),
                      .index = scene_number(flags, "--index"),
                      .node_rank = scene_number(flags, "--node-rank"),
                      .num_nodes = scene_number(flags, "--num-nodes"),
                      .coordinator_port = scene_number(flags, "--coordinator-port"),
                      .nproc_per_node = scene_number(flags, "--nproc-per-node")},
    };
    return task_detect(&inputs, err);
}
