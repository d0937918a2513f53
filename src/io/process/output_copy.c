#include "io/process/output_copy.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "copier.h"
#include "io/process/child.h"

enum { FINISH_MILLISECONDS = 1000, MOST_STARTS = 10 };

bool are_streams_joined(void)
{
    return are_one_output(STDOUT_FILENO, STDERR_FILENO);
}

bool capture_takes(enum capture capture, int stream)
{
    int fd = STDOUT_FILENO + stream;
    struct stat status;
    if (capture == CAPTURE_NONE || !is_open_for_writing(fd) || fstat(fd, &status))
        return false;
    if (stream == STREAM_STDOUT && (capture == CAPTURE_STDERR || are_streams_joined()))
        return false;
    /* A program can tell a terminal, or /dev/null, from a pipe. */
    return capture != CAPTURE_AUTO || !S_ISCHR(status.st_mode);
}

static bool has_lost_reader(int fd)
{
    struct pollfd output = {fd, 0, 0};
    return poll(&output, 1, 0) > 0 && output.revents & POLLERR;
}

static bool must_be_copied(enum capture capture, int stream)
{
    struct stat status;
    return capture_takes(capture, stream) && fstat(STDOUT_FILENO + stream, &status) == 0 &&
           !S_ISREG(status.st_mode) && !has_lost_reader(STDOUT_FILENO + stream);
}

static void close_and_forget(int *fd)
{
    close_pointee(fd);
    *fd = -1;
}

static bool start_copier(struct output_copy *copy)
{
    int control[2];
    close_and_forget(&copy->control);
    if (copy->starts++ >= MOST_STARTS ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control))
        return false;
    pid_t pid = fork();
    if (!pid)
        copier_main(copy, control[1]);
    close(control[1]);
    copy->control = control[0];
    copy->copier = pid > 0 ? pid : 0;
    /* The command may be killed at once, so the copier must have left its group by then. */
    return recv(copy->control, &(char){0}, 1, 0) == 1;
}

static void let_go(struct output_copy *copy, int stream)
{
    close_and_forget(&copy->sources[stream]);
    /* Our stderr stays, for what we have to say. */
    if (stream == STREAM_STDOUT)
        standard_stream_release(STDOUT_FILENO);
}

/* If anything here fails, the command simply keeps its streams to itself. */
void output_copy_start(struct output_copy *copy, enum capture capture, int command_ends[STREAMS])
{
    bool is_any_copied = false;
    copy->control = -1;
    for (int i = 0; i < STREAMS; i++) {
        int ends[2] = {-1, -1};
        is_any_copied |= must_be_copied(capture, i) && pipe2(ends, O_CLOEXEC) == 0;
        copy->sources[i] = ends[0];
        command_ends[i] = ends[1];
    }
    if (is_any_copied && !start_copier(copy)) {
        for (int i = 0; i < STREAMS; i++) {
            close_and_forget(&copy->sources[i]);
            close_and_forget(&command_ends[i]);
        }
    }
    bool shares_pipe = command_ends[STREAM_STDERR] >= 0 && are_streams_joined() &&
                       (capture == CAPTURE_ALL || !isatty(STDOUT_FILENO));
    if (shares_pipe)
        command_ends[STREAM_STDOUT] = fcntl(command_ends[STREAM_STDERR], F_DUPFD_CLOEXEC, 0);
}

void output_copy_review(struct output_copy *copy)
{
    for (int i = 0; i < STREAMS; i++)
        if (copy->sources[i] < 0 || copy->rings[i].has_ended)
            let_go(copy, i);
}

void output_copy_note_wait(struct output_copy *copy, pid_t pid, int status)
{
    if (pid != copy->copier || WIFCONTINUED(status))
        return;
    if (WIFSTOPPED(status)) {
        kill(pid, SIGCONT);
        return;
    }
    copy->copier = 0;
    bool has_work = copy->sources[STREAM_STDOUT] >= 0 || copy->sources[STREAM_STDERR] >= 0;
    if (has_work && !start_copier(copy))
        for (int i = 0; i < STREAMS; i++)
            let_go(copy, i);
}

void output_copy_finish(struct output_copy *copy)
{
    if (!copy->copier)
        return;
    shutdown(copy->control, SHUT_WR);
    poll(&(struct pollfd){copy->control, POLLIN, 0}, 1, FINISH_MILLISECONDS);
    for (int i = 0; i < STREAMS; i++)
        let_go(copy, i);
}

void output_copy_disown(const struct output_copy *copy)
{
    if (!copy->starts)
        return;
    close_pointee(&copy->control);
    for (int i = 0; i < STREAMS; i++)
        close_pointee(&copy->sources[i]);
}

bool output_copy_is_flushed(const struct output_copy *copy)
{
    int answers = 0;
    return !copy->copier ||
           (ioctl(copy->control, FIONREAD, &answers) == 0 && answers == COPIER_LAST_ANSWER);
}
