#include "process/output_copy.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "copier.h"

enum { FINISH_MILLISECONDS = 1000 };

bool are_streams_joined(void)
{
    struct stat out, err;
    return is_open_for_writing(STDOUT_FILENO) && is_open_for_writing(STDERR_FILENO) &&
           fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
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

/* If anything here fails, the command simply keeps its streams to itself. */
struct output_copy output_copy_start(enum capture capture, struct output_ring rings[STREAMS],
                                     int reader_event, int flush_event, int command_ends[STREAMS])
{
    struct copier_parts parts = {rings, {-1, -1}, -1, reader_event, flush_event};
    bool is_any_copied = false;
    for (int i = 0; i < STREAMS; i++) {
        int ends[2] = {-1, -1};
        is_any_copied |= must_be_copied(capture, i) && pipe2(ends, O_CLOEXEC) == 0;
        parts.sources[i] = ends[0];
        command_ends[i] = ends[1];
    }
    int control[2] = {-1, -1};
    bool may_start =
        is_any_copied && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) == 0;
    parts.control = control[1];
    pid_t pid = may_start ? fork() : -1;
    if (!pid)
        copier_main(&parts);

    close_pointee(&parts.control);
    /* The command may be killed at once, so the copier must have left its group by then. */
    if (pid > 0 && recv(control[0], &(char){0}, 1, 0) != 1)
        pid = -1;
    for (int i = 0; i < STREAMS; i++) {
        close_pointee(&parts.sources[i]);
        if (pid < 0) {
            close_pointee(&command_ends[i]);
            command_ends[i] = -1;
        }
    }
    bool shares_pipe = command_ends[STREAM_STDERR] >= 0 && are_streams_joined() &&
                       (capture == CAPTURE_ALL || !isatty(STDOUT_FILENO));
    if (shares_pipe)
        command_ends[STREAM_STDOUT] = fcntl(command_ends[STREAM_STDERR], F_DUPFD_CLOEXEC, 0);
    return (struct output_copy){pid > 0 ? pid : 0, control[0]};
}

void output_copy_finish(const struct output_copy *copy)
{
    if (copy->copier && shutdown(copy->control, SHUT_WR) == 0)
        poll(&(struct pollfd){copy->control, POLLIN, 0}, 1, FINISH_MILLISECONDS);
}

void output_copy_note_exit(struct output_copy *copy, pid_t pid)
{
    if (pid == copy->copier)
        copy->copier = 0;
}

bool output_copy_is_flushed(const struct output_copy *copy)
{
    int answers = 0;
    return !copy->copier ||
           (ioctl(copy->control, FIONREAD, &answers) == 0 && answers == COPIER_LAST_ANSWER);
}
