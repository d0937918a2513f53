#include "launch_variables.h"

#include <stdlib.h>

#include "base/json_in.h"
#include "base/text.h"
#include "task/launch_env.h"

json_t *launch_variables_detect(const struct runner_config *config)
{
    struct error ignored;
    struct identity *identity =
        config->env_targets ? identity_new(config->identity, &ignored) : NULL;
    const struct task *task = identity ? identity_task(identity, &ignored) : NULL;
    json_t *variables = task ? launch_env_known(task, config->env_targets) : NULL;
    identity_free(identity);
    return variables;
}

void launch_variables_put(struct buf *list, const char *name, const char *value)
{
    buf_printf(list, "%s=%s", name, value);
    buf_putc(list, '\0');
}

void launch_variables_add(struct buf *list, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        const char *present = getenv(name);
        /* A Service named "master" makes MASTER_PORT a link, which is not the launcher's doing. */
        if (json_in_text(value) && (!present || !*present || text_after(present, "tcp://")))
            launch_variables_put(list, name, json_in_text(value));
    }
}
