/* What a file would become if it were executed. The rules of observer/loading.h hold here too. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The file that execvp() would run, in `found`, or NULL. `folders` is PATH, or NULL if unset. */
const char *program_find(const char *name, const char *folders, char found[PATH_MAX]);

/*
 * Whether the program, or its interpreter, is one into which glibc would load our library. Any
 * other would print an error, refuse to start, or be left with our entry in LD_PRELOAD.
 */
bool program_takes_library(const char *path);
