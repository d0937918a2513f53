#include "process/child.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

void inheritance_save(struct inheritance *inheritance)
{
    sigprocmask(SIG_SETMASK, NULL, &inheritance->blocked);
    sigaction(SIGPIPE, NULL, &inheritance->on_pipe);
    sigaction(SIGXFSZ, NULL, &inheritance->on_file_size);
    getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
}

pid_t child_start(char *const *words, const struct inheritance *inheritance, int stderr_fd,
                  struct error *err)
{
    pid_t pid = fork();
    if (pid < 0)
        error_set(err, ERR_UNAVAILABLE, "cannot start %s: %s", words[0], strerror(errno));
    if (pid)
        return pid;

    if (stderr_fd >= 0)
        dup2(stderr_fd, STDERR_FILENO);
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGPIPE, &inheritance->on_pipe, NULL);
    sigaction(SIGXFSZ, &inheritance->on_file_size, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvp(words[0], words);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    print_error("cannot run %s: %m", words[0]);
    _exit(status);
}
