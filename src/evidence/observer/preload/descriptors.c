#include "descriptors.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* Programs count on low numbers: they dup2() onto them, or close one and expect to get it back. */
enum { LOWEST_NUMBER = 60 };
enum { MOST_ANSWER_BYTES = 1024, MOST_FILE_BYTES = 1024 * 1024 };

struct descriptor {
    int number;
    struct stat file;
};

/* glibc has had a function named fstatat() only since 2.33. */
static bool describe(int fd, const char *path, struct stat *file)
{
    return syscall(SYS_newfstatat, fd, path, file, AT_EMPTY_PATH) == 0;
}

static bool is_ours(const struct descriptor *descriptor)
{
    struct stat now;
    return describe(descriptor->number, "", &now) && now.st_dev == descriptor->file.st_dev &&
           now.st_ino == descriptor->file.st_ino;
}

static void release(const struct descriptor *descriptor)
{
    if (is_ours(descriptor))
        close(descriptor->number);
}

static bool open_socket(struct descriptor *channel)
{
    channel->number = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (!describe(channel->number, "", &channel->file) || !S_ISSOCK(channel->file.st_mode))
        return false;
    int higher = fcntl(channel->number, F_DUPFD_CLOEXEC, LOWEST_NUMBER);
    if (higher >= 0) {
        release(channel);
        channel->number = higher;
    }
    return true;
}

static bool send_to_own_user(int fd, const char *name, const char *request)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    struct ucred peer;
    return connect(fd, (struct sockaddr *)&address, size) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() && send(fd, request, strlen(request), MSG_NOSIGNAL) > 0;
}

PyObject *descriptors_exchange(const char *name, const char *request, int timeout_ms)
{
    char answer[MOST_ANSWER_BYTES];
    ssize_t size = 0;
    struct descriptor channel;
    if (!open_socket(&channel))
        return PyBytes_FromStringAndSize("", 0);
    if (send_to_own_user(channel.number, name, request)) {
        PyThreadState *thread = PyEval_SaveThread();
        poll(&(struct pollfd){channel.number, POLLIN, 0}, 1, timeout_ms);
        PyEval_RestoreThread(thread);
        if (is_ours(&channel))
            size = recv(channel.number, answer, sizeof answer, 0);
    }
    release(&channel);
    return PyBytes_FromStringAndSize(answer, size > 0 ? size : 0);
}

PyObject *descriptors_read_file(const char *path)
{
    struct descriptor source = {.number = -1};
    PyThreadState *thread = PyEval_SaveThread();
    char *text = malloc(MOST_FILE_BYTES);
    if (text && describe(AT_FDCWD, path, &source.file) && S_ISREG(source.file.st_mode))
        source.number = open(path, O_RDONLY | O_CLOEXEC);
    /* This moves no offset, so it would not harm a file that had taken the number. */
    ssize_t size = source.number >= 0 ? pread(source.number, text, MOST_FILE_BYTES, 0) : 0;
    PyEval_RestoreThread(thread);
    PyObject *bytes = PyBytes_FromStringAndSize(text, size > 0 && is_ours(&source) ? size : 0);
    release(&source);
    free(text);
    return bytes;
}
