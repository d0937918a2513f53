#include "io/process/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void list_descriptors(struct inheritance *inheritance)
{
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint64_t fd;
        if (!text_to_uint(entry->d_name, INT32_MAX, &fd) || fd <= STDERR_FILENO ||
            fcntl((int)fd, F_GETFD) & FD_CLOEXEC)
            continue;
        inheritance->descriptors =
            xreallocarray(inheritance->descriptors, inheritance->descriptor_count + 1, sizeof(int));
        inheritance->descriptors[inheritance->descriptor_count++] = (int)fd;
    }
    if (listing)
        closedir(listing);
}

void inheritance_take(struct inheritance *inheritance)
{
    *inheritance = (struct inheritance){0};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
    list_descriptors(inheritance);
}

void inheritance_free(struct inheritance *inheritance)
{
    free(inheritance->descriptors);
}

void inheritance_close_descriptors(struct inheritance *inheritance)
{
    while (inheritance->descriptor_count)
        close(inheritance->descriptors[--inheritance->descriptor_count]);
}

void standard_stream_release(int fd)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, fd);
}

pid_t fork_dependent(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    return 0;
}

void child_become(char *const *words, char *const *variables)
{
    execvpe(words[0], words, variables);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    print_error("cannot run %s: %m", words[0]);
    _exit(status);
}

/* Other descriptors that lead to the same pipe go the same way, which keeps their order. */
static void redirect(int fd, int to, const struct inheritance *inheritance)
{
    for (size_t i = 0; i < inheritance->descriptor_count; i++)
        if (are_one_output(fd, inheritance->descriptors[i]) && !isatty(fd))
            dup2(to, inheritance->descriptors[i]);
    dup2(to, fd);
}

pid_t child_start(char *const *words, char *const *variables, const struct inheritance *inheritance,
                  const int outputs[2], struct error *err)
{
    pid_t pid = fork_dependent();
    if (pid < 0)
        error_set(err, ERR_UNAVAILABLE, "cannot start %s: %s", words[0], strerror(errno));
    if (pid)
        return pid;

    for (int i = 0; i < 2; i++)
        if (outputs[i] >= 0)
            redirect(STDOUT_FILENO + i, outputs[i], inheritance);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    child_become(words, variables);
}

void die_of_signal(int number)
{
    if (getpid() == 1)
        return;
    /* A core of ours could replace the command's. No limit on its size stops a piped one. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

void close_all_but(const int *kept, size_t count)
{
    struct inheritance inherited = {0};
    list_descriptors(&inherited);
    inheritance_close_descriptors(&inherited);
    inheritance_free(&inherited);
    /* Our own are few and low. */
    enum { MOST_DESCRIPTORS = 256 };
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        size_t i = 0;
        while (i < count && kept[i] != fd)
            i++;
        if (i == count && fd <= STDERR_FILENO)
            standard_stream_release(fd);
        else if (i == count)
            close(fd);
    }
}
