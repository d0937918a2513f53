#include "command_environment.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "observer/library.h"
#include "observer/loading.h"

static void set_variable(char **variables, size_t *count, char *assignment)
{
    size_t i = 0;
    while (i < *count && strncmp(variables[i], assignment, strcspn(assignment, "=") + 1) != 0)
        i++;
    variables[i] = assignment;
    *count += i == *count;
}

static char **with_observer(char **variables, size_t count, const char *program,
                            uint64_t command_id, struct arena *arena)
{
    char *assignment = observer_serve_library(command_id, arena);
    if (!assignment)
        return variables;
    set_variable(variables, &count, assignment);
    const char *library = observer_library_for(program, true, variables);
    if (!library)
        return variables;
    void *room = arena_alloc(arena, observer_preload_size(variables, library));
    return observer_preload(variables, library, room);
}

char **command_environment(const struct shared *shared, const char *program, bool has_observer,
                           struct arena *arena)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char *added =
        arena_strndup(arena, shared->variables, shared->has_variables ? SHARED_TEXT_BYTES - 1 : 0);
    char **variables = arena_array(arena, count + SHARED_TEXT_BYTES / 2 + 2, sizeof *variables);
    count = 0;
    /* The observer of an outer `run` must not enter this command. */
    for (char **own = environ; *own; own++)
        if (!text_after(*own, OBSERVER_VARIABLE "="))
            variables[count++] = *own;
    for (char *at = added; at < added + SHARED_TEXT_BYTES - 1 && *at; at += strlen(at) + 1)
        set_variable(variables, &count, at);
    return has_observer ? with_observer(variables, count, program, shared->command_id, arena)
                        : variables;
}
