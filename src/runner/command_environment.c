#include "command_environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observer/archive.h"

static void set_variable(char **variables, size_t *count, char *assignment)
{
    size_t i = 0;
    while (i < *count && strncmp(variables[i], assignment, strcspn(assignment, "=") + 1) != 0)
        i++;
    variables[i] = assignment;
    *count += i == *count;
}

char **command_environment(const struct shared *shared, bool has_observer, struct arena *arena)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char *added =
        arena_strndup(arena, shared->variables, shared->has_variables ? SHARED_TEXT_BYTES - 1 : 0);
    char **variables = arena_array(arena, count + SHARED_TEXT_BYTES / 2 + 2, sizeof *variables);
    memcpy(variables, environ, count * sizeof *variables);
    for (char *at = added; at < added + SHARED_TEXT_BYTES - 1 && *at; at += strlen(at) + 1)
        set_variable(variables, &count, at);
    const char *path = has_observer
                           ? observer_python_path(shared->command_id, getenv("PYTHONPATH"), arena)
                           : NULL;
    if (path)
        set_variable(variables, &count, arena_printf(arena, "PYTHONPATH=%s", path));
    return variables;
}
