/* A `run` within the command of another. A task has one place in the roster, and the outer has it.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "command_environment.h"
#include "evidence/observer/loading.h"
#include "io/process/child.h"
#include "launch_variables.h"
#include "run/exports.h"

void runner_step_aside(const struct runner_config *config)
{
    print_error("an outer rollcall run watches this command already, so of this one's flags only "
                "--env and --observer apply");
    json_auto_t *variables = launch_variables_detect(config);
    AUTO_BUF struct buf list = {0}, note = {0};
    launch_variables_add(&list, variables);
    exports_describe(&note, &list, 0);
    for (size_t at = 0; at < list.size; at += strlen(list.data + at) + 1)
        putenv(list.data + at);
    setenv(EXPORTS_VARIABLE, buf_text(&note), true);
    if (!config->has_observer)
        unsetenv(OBSERVER_VARIABLE);
    struct arena arena = {0};
    child_become(config->words, command_preload(environ, config->words[0], &arena));
}
