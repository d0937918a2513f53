#include "io/process/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/process/output_copy.h"
#include "io/process/witness.h"

/* Places among the fields of /proc/PID/stat that follow the name. */
enum { STATE_FIELD = 0, PARENT_FIELD = 1, THREADS_FIELD = 17, START_TIME_FIELD = 19 };

static bool read_status(pid_t pid, struct process_status *status, bool *is_ours)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    char *rest = file_read(path, 4 * KIB, &text, &ignored) ? strrchr(buf_text(&text), ')') : NULL;
    if (!rest || !rest[1])
        return false;
    *is_ours = pid == getpid() || strstr(text.data, "(" WITNESS_TITLE ")") ||
               strstr(text.data, "(" COPIER_TITLE ")");
    const char *fields[START_TIME_FIELD + 1];
    rest += 2;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return false;
    *status = (struct process_status){.pid = pid,
                                      .parent = (pid_t)strtol(fields[PARENT_FIELD], NULL, 10),
                                      .start_time = strtoull(fields[START_TIME_FIELD], NULL, 10),
                                      .is_stopped = *fields[STATE_FIELD] == 'T'};
    /* A process whose first thread has ended reads as a zombie while the others go on. */
    return *fields[STATE_FIELD] != 'Z' || !text_equal(fields[THREADS_FIELD], "1");
}

bool process_read_status(pid_t pid, struct process_status *status)
{
    bool is_ours;
    return read_status(pid, status, &is_ours);
}

/* A /proc that was mounted for another namespace gives other processes our numbers. */
static bool is_proc_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool process_is_alive(pid_t pid)
{
    struct process_status status;
    return kill(pid, 0) == 0 && (process_read_status(pid, &status) || !is_proc_ours());
}

static struct process_status *list_all(uint64_t since, size_t *count)
{
    struct buf all = {0};
    DIR *listing = is_proc_ours() ? opendir("/proc") : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct process_status status;
        uint64_t pid;
        bool is_ours;
        if (text_to_uint(entry->d_name, INT32_MAX, &pid) &&
            read_status((pid_t)pid, &status, &is_ours) && !is_ours && status.start_time >= since)
            buf_add(&all, &status, sizeof status);
    }
    if (listing)
        closedir(listing);
    *count = all.size / sizeof(struct process_status);
    return (void *)buf_take(&all);
}

struct process_status *process_list_tree(pid_t root, uint64_t since, size_t *count)
{
    size_t total;
    struct process_status *all = list_all(since, &total);
    /* Each parent's children are swapped to the front in turn. */
    *count = 0;
    for (size_t next = 0; next <= *count; next++) {
        pid_t parent = next ? all[next - 1].pid : root;
        for (size_t i = *count; i < total; i++) {
            if (all[i].parent != parent)
                continue;
            struct process_status child = all[i];
            all[i] = all[*count];
            all[(*count)++] = child;
        }
    }
    return all;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    struct process_status status;
    while (pid != ancestor && process_read_status(pid, &status))
        pid = status.parent;
    return pid == ancestor;
}

static bool prints_to(pid_t pid, const struct stat *file)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
        /* Asking another process's file system for more could hang. */
        struct statx status;
        if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
            status.stx_ino == file->st_ino &&
            makedev(status.stx_dev_major, status.stx_dev_minor) == file->st_dev)
            return true;
    }
    return false;
}

bool process_has_stranger_writing(pid_t root, const struct stat *file)
{
    bool is_found = false;
    DIR *listing = is_proc_ours() ? opendir("/proc") : NULL;
    for (const struct dirent *entry; listing && !is_found && (entry = readdir(listing));) {
        uint64_t number;
        pid_t pid = text_to_uint(entry->d_name, INT32_MAX, &number) ? (pid_t)number : root;
        /* One that ends meanwhile has no ancestors to show, and so is looked at again. */
        is_found = prints_to(pid, file) && !descends_from(pid, root) && !descends_from(root, pid) &&
                   !descends_from(pid, root) && prints_to(pid, file);
    }
    if (listing)
        closedir(listing);
    return is_found;
}

void process_read_environment(pid_t pid, struct buf *variables)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/environ", pid);
    struct error ignored;
    file_read(path, MIB, variables, &ignored);
    buf_text(variables);
}

const char *process_variable(const struct buf *variables, const char *name)
{
    for (const char *at = variables->data; at < variables->data + variables->size;
         at += strlen(at) + 1) {
        const char *rest = text_after(at, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}
