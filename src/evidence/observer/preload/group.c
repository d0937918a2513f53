/*
 * A shell or setsid makes the program that it starts the leader of a process group, and scripts
 * clean up with `kill -- -$$`. That leader is now `run`, so such a signal is sent to its group.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "evidence/observer/loading.h"

static pid_t command, runner;

/* The command itself loads the library first, and leaves its pid for its descendants. */
__attribute__((constructor)) static void on_load(void)
{
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, GROUP_VARIABLE "=", sizeof GROUP_VARIABLE) != 0)
            continue;
        char *second;
        runner = (pid_t)strtol(*variable + sizeof GROUP_VARIABLE, &second, 10);
        command = (pid_t)strtol(second, NULL, 10);
        if (!command && getppid() == runner)
            snprintf(second, strlen(second) + 1, " %d", command = getpid());
    }
}

EXPORTED int kill(pid_t pid, int sig)
{
    int result = (int)syscall(SYS_kill, pid, sig);
    if (result == 0 || errno != ESRCH || !command || pid != -command)
        return result;
    return getpgid(command) == runner ? (int)syscall(SYS_kill, -runner, sig) : result;
}

EXPORTED int killpg(pid_t pgrp, int sig)
{
    return pgrp < 0 ? (errno = EINVAL, -1) : kill(-pgrp, sig);
}
