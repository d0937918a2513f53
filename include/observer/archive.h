/*
 * The observer's Python files, as a zip archive in memory that Python imports through /proc. So it
 * needs no directory that can be written, and leaves nothing behind.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* Names both the folder in the archive and the socket to which the observer reports. */
char *observer_name(uint64_t command_id, struct arena *arena);

/*
 * Makes the archive, which lasts as long as this process, and returns the PYTHONPATH that has it
 * before `inherited` (which may be NULL). NULL if there is no archive.
 */
char *observer_python_path(uint64_t command_id, const char *inherited, struct arena *arena);

/* A PYTHONPATH without the entry of any `run`. */
char *observer_remove_from_path(const char *path, struct arena *arena);
