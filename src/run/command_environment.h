/* The variables with which the command starts. */
#pragma once

#include "base/arena.h"
#include "run/runner.h"
#include "shared.h"

/* Our own environment stays as it was, so that a later helper detects the same task. */
char **command_environment(const struct shared *shared, const struct runner_config *config,
                           struct arena *arena);

/* Adds the observer's library, if the variables name one that the program can load. */
char **command_preload(char **variables, const char *program, struct arena *arena);
