/*
 * How the observer's library gets into a program. LD_PRELOAD names it only from the exec until the
 * library has loaded, so no program passes the entry on to a place where the loader would fail.
 *
 * The library is built with this code too, and calls it after vfork(). So it allocates nothing, and
 * uses only functions that every glibc has.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Its value is NAME:PATH, the observer's name and the path of its library. */
#define OBSERVER_VARIABLE "ROLLCALL_OBSERVED_BY"
/* The pids of `run` and of its command, where `run` leads a process group. */
#define GROUP_VARIABLE "ROLLCALL_GROUP"

#define EXPORTED __attribute__((visibility("default")))

struct observer_address {
    char name[64];
    const char *library;
};

bool observer_find_address(char *const *variables, struct observer_address *address);

/*
 * The path of the library, if `variables` name one that `program` will load without a word.
 * Otherwise NULL. With `searches_path`, `program` is found as execvp() finds it.
 */
const char *observer_library_for(const char *program, bool searches_path, char *const *variables);

size_t observer_preload_size(char *const *variables, const char *library);

/* Copies `variables` to `room`, of the size above, with the library last in LD_PRELOAD. */
char **observer_preload(char *const *variables, const char *library, void *room);

/* Undoes that, in place. This one allocates. */
void observer_forget_preload(char **variables);
