/*
 * Preloaded, this puts a sidecar's disk under a test's command, by files in the folder $DISK. A
 * sync blocks while "hang" is there, and fails while "fail" is. One that succeeds copies its file
 * into "synced", which so holds what a power cut would leave.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void copy_to_synced(int fd, int folder)
{
    char link[64], path[PATH_MAX] = "", synced[PATH_MAX];
    struct stat file;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &file) || !S_ISREG(file.st_mode) || readlink(link, path, sizeof path - 1) < 0 ||
        strstr(path, "-journal"))
        return;
    snprintf(synced, sizeof synced, "synced/%s", basename(path));
    int copy = openat(folder, "copy", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (copy < 0 || sendfile(copy, fd, &(off_t){0}, (size_t)file.st_size) != file.st_size ||
        renameat(folder, "copy", folder, synced))
        abort();
    close(copy);
}

int fdatasync(int fildes)
{
    const char *path = getenv("DISK");
    int folder = path ? open(path, O_RDONLY | O_DIRECTORY) : -1;
    if (folder < 0)
        abort();
    while (faccessat(folder, "hang", F_OK, 0) == 0) {
        mkdirat(folder, "hanging", 0700);
        usleep(5000);
    }
    int fails = faccessat(folder, "fail", F_OK, 0) == 0;
    if (!fails)
        copy_to_synced(fildes, folder);
    close(folder);
    errno = EIO;
    return -fails;
}

int fsync(int fd)
{
    return fdatasync(fd);
}
