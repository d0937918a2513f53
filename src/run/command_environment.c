#include "command_environment.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "evidence/observer/library.h"
#include "evidence/observer/loading.h"

static void set_variable(char **variables, size_t *count, char *assignment)
{
    size_t i = 0;
    while (i < *count && strncmp(variables[i], assignment, strcspn(assignment, "=") + 1) != 0)
        i++;
    variables[i] = assignment;
    *count += i == *count;
}

char **command_preload(char **variables, const char *program, struct arena *arena)
{
    const char *library = observer_library_for(program, true, variables);
    if (!library)
        return variables;
    void *room = arena_alloc(arena, observer_preload_size(variables, library));
    return observer_preload(variables, library, room);
}

char **command_environment(const struct shared *shared, const struct runner_config *config,
                           struct arena *arena)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char *added =
        arena_strndup(arena, shared->variables, shared->has_variables ? SHARED_TEXT_BYTES - 1 : 0);
    char **variables = arena_array(arena, count + SHARED_TEXT_BYTES / 2 + 4, sizeof *variables);
    count = 0;
    /* The observer of an outer `run` must not enter this command. */
    for (char **own = environ; *own; own++)
        if (!text_after(*own, OBSERVER_VARIABLE "="))
            variables[count++] = *own;
    for (char *at = added; at < added + SHARED_TEXT_BYTES - 1 && *at; at += strlen(at) + 1)
        set_variable(variables, &count, at);
    uint64_t attempt = shared->ticket ? ticket_attempt(shared->ticket) : shared->restarts + 1;
    if (config->restarts)
        set_variable(variables, &count, arena_printf(arena, "ROLLCALL_ATTEMPT=%" PRIu64, attempt));
    char *observer =
        config->has_observer ? observer_serve_library(shared->command_id, arena) : NULL;
    if (observer)
        set_variable(variables, &count, observer);
    /* The zeros leave room for the command's pid. */
    if (observer && getpgrp() == getpid())
        set_variable(variables, &count,
                     arena_printf(arena, GROUP_VARIABLE "=%d 0000000000", getpid()));
    return command_preload(variables, config->words[0], arena);
}
