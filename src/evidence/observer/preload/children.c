/*
 * The library is in every process of the command. It takes itself out of LD_PRELOAD as it loads,
 * and these stand-ins for libc's functions put it back for each program that the process starts.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "evidence/observer/loading.h"

static struct real_functions {
    __typeof__(execve) *execve, *execvpe;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
} found;

/* Another library's constructor may start a program before ours has run. */
static const struct real_functions *real(void)
{
    if (!found.popen)
        found = (struct real_functions){
            dlsym(RTLD_NEXT, "execve"),      dlsym(RTLD_NEXT, "execvpe"),
            dlsym(RTLD_NEXT, "posix_spawn"), dlsym(RTLD_NEXT, "posix_spawnp"),
            dlsym(RTLD_NEXT, "system"),      dlsym(RTLD_NEXT, "popen"),
        };
    return &found;
}

__attribute__((constructor)) static void on_load(void)
{
    observer_forget_preload(environ);
    /* dlsym() takes a lock, so it must not be left for the child of a fork. */
    real();
}

static int execute(const char *program, bool searches_path, char *const *words,
                   char *const *variables)
{
    const char *library = observer_library_for(program, searches_path, variables);
    if (library) {
        void *room = alloca(observer_preload_size(variables, library));
        variables = observer_preload(variables, library, room);
    }
    return (searches_path ? real()->execvpe : real()->execve)(program, words, variables);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return execute(path, false, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return execute(path, false, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return execute(file, true, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execute(file, true, argv, environ);
}

enum list_form { PLAIN, SEARCHES_PATH, ENDS_IN_VARIABLES };

static int execute_list(const char *program, enum list_form form, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **words = alloca(count * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    char **variables = form == ENDS_IN_VARIABLES ? va_arg(rest, char **) : environ;
    return execute(program, form == SEARCHES_PATH, words, variables);
}

#define DEFINE_LIST_FORM(name, program, form)                                                      \
    EXPORTED int name(const char *(program), const char *arg, ...)                                 \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = execute_list(program, form, arg, rest);                                       \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LIST_FORM(execl, path, PLAIN)
DEFINE_LIST_FORM(execlp, file, SEARCHES_PATH)
DEFINE_LIST_FORM(execle, path, ENDS_IN_VARIABLES)

static int spawn(pid_t *pid, const char *program, bool searches_path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const *words, char *const *variables)
{
    const char *library = observer_library_for(program, searches_path, variables);
    if (library) {
        void *room = alloca(observer_preload_size(variables, library));
        variables = observer_preload(variables, library, room);
    }
    return (searches_path ? real()->posix_spawnp : real()->posix_spawn)(
        pid, program, actions, attributes, words, variables);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(pid, path, false, actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(pid, file, true, actions, attrp, argv, envp);
}

/*
 * system() and popen() give their shell `environ`, which other threads may be reading. So it stays
 * as it is, and that shell is told to become one that has the library. NULL if it should not.
 */
static char *in_observed_shell(const char *command)
{
    static const char before[] = "LD_PRELOAD=${LD_PRELOAD+$LD_PRELOAD:}",
                      between[] = " exec /bin/sh -c '", quote[] = "'\\''", after[] = "' sh";
    /* Linux refuses a longer argument. */
    enum { LONGEST_WORD = 128 * 1024 };
    const char *library = command ? observer_library_for("/bin/sh", false, environ) : NULL;
    if (!library)
        return NULL;
    size_t size = sizeof before + strlen(library) + sizeof between +
                  strlen(command) * strlen(quote) + sizeof after;
    char *outer = size < LONGEST_WORD ? malloc(size) : NULL;
    if (!outer)
        return NULL;
    char *end = stpcpy(stpcpy(stpcpy(outer, before), library), between);
    for (; *command; command++)
        end = *command == '\'' ? stpcpy(end, quote) : mempcpy(end, command, 1);
    stpcpy(end, after);
    return outer;
}

EXPORTED int system(const char *command)
{
    char *outer = in_observed_shell(command);
    int status = real()->system(outer ? outer : command);
    free(outer);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    char *outer = in_observed_shell(command);
    FILE *stream = real()->popen(outer ? outer : command, modes);
    free(outer);
    return stream;
}
