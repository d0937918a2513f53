#include "state_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define DAMAGED_PREFIX "damaged-"

enum { DATABASE, LOG };

void state_files_init(struct state_files *files, const char *path)
{
    *files = (struct state_files){
        .path = path,
        .paths = {xasprintf("%s/state.db", path), xasprintf("%s/state.db-wal", path)},
        .lock_fd = -1};
}

void state_files_close(struct state_files *files)
{
    database_close(files->database, true);
    close_pointee(&files->lock_fd);
    free(files->paths[DATABASE]);
    free(files->paths[LOG]);
    free(files->to_salvage);
}

bool state_files_are_absent(const struct state_files *files)
{
    return access(files->paths[DATABASE], F_OK) && errno == ENOENT;
}

static void count_damaged(struct state_files *files)
{
    DIR *listing = opendir(files->path);
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += text_after(entry->d_name, DAMAGED_PREFIX) && !strstr(entry->d_name, "-wal");
    if (listing)
        closedir(listing);
    files->damaged_count = count;
}

/* False once the directory has been removed, or another put in its place. */
static bool holds_lock(const struct state_files *files)
{
    struct stat locked, named;
    return fstat(files->lock_fd, &locked) == 0 && stat(files->path, &named) == 0 &&
           locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

/* A lock on the directory itself writes nothing, and ends with the process. */
static bool lock(struct state_files *files, struct error *err)
{
    if (holds_lock(files))
        return true;
    if (!make_directories(files->path, 0700, err))
        return false;
    close_pointee(&files->lock_fd);
    files->lock_fd = open(files->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files->lock_fd < 0)
        return fail_on_file(err, "open", files->path);
    if (flock(files->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    close(files->lock_fd);
    files->lock_fd = -1;
    return fail(err, ERR_CONFLICT, "%s is in use by another rollcall process", files->path);
}

static void drop_database(struct state_files *files)
{
    database_close(files->database, false);
    files->database = NULL;
}

static void set_aside(struct state_files *files, const char *damage)
{
    drop_database(files);
    const char *next = files->was_loaded     ? "writing a new one from memory"
                       : files->has_salvaged ? "starting with no state"
                                             : "starting with what is whole in it";
    AUTO_FREE char *kept =
        xasprintf("%s/" DAMAGED_PREFIX "%" PRIu64 ".db", files->path, clock_wall());
    AUTO_FREE char *kept_log = xasprintf("%s-wal", kept);
    bool is_ours = holds_lock(files);
    if (is_ours)
        rename(files->paths[LOG], kept_log);
    bool is_kept = is_ours && rename(files->paths[DATABASE], kept) == 0;
    if (is_kept && !files->was_loaded && !files->has_salvaged)
        replace_text(&files->to_salvage, kept);
    if (is_kept)
        log_error("%s is damaged (%s), and is kept as %s; %s", files->paths[DATABASE], damage, kept,
                  next);
    else
        log_error("%s is lost (%s); %s", files->paths[DATABASE], damage, next);
    count_damaged(files);
}

static enum database_fault conclude(struct state_files *files, enum database_fault fault,
                                    struct error *err)
{
    if (fault == FAULT_DAMAGED)
        set_aside(files, err->detail);
    for (size_t i = 0; i < COUNT_OF(files->paths); i++)
        if (stat(files->paths[i], &files->left[i]))
            files->left[i] = (struct stat){0};
    return fault;
}

/* SQLite goes on writing to a file that has been removed or cut, and reports no error. */
static enum database_fault check_files(const struct state_files *files, bool we_may_have_cut,
                                       struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(files->paths); i++) {
        const struct stat *left = &files->left[i];
        struct stat now;
        bool exists = stat(files->paths[i], &now) == 0;
        if (!exists && errno != ENOENT && errno != ENOTDIR) {
            fail_on_file(err, "find", files->paths[i]);
            return FAULT_DISK;
        }
        const char *change = !exists                                           ? "removed"
                             : now.st_ino != left->st_ino                      ? "replaced"
                             : now.st_size < left->st_size && !we_may_have_cut ? "cut short"
                                                                               : NULL;
        if (change && left->st_ino) {
            error_set(err, ERR_UNAVAILABLE, "%s was %s", basename(files->paths[i]), change);
            return FAULT_DAMAGED;
        }
    }
    return FAULT_NONE;
}

static enum database_fault open_database(struct state_files *files, json_t *metadata,
                                         struct error *err)
{
    const char *path = files->paths[DATABASE];
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists ? !file.st_size : errno == ENOENT && access(files->paths[LOG], F_OK) == 0)
        set_aside(files, exists ? "it is empty" : "only its log is there");
    enum database_fault fault = database_open(path, &files->database, metadata, err);
    if (fault == FAULT_FOREIGN)
        error_prefix(err, "%s: ", path);
    if (fault)
        drop_database(files);
    /* An empty file of our own making would look like one that had been cut. */
    if (fault && stat(path, &file) == 0 && !file.st_size)
        unlink(path);
    return conclude(files, fault, err);
}

enum database_fault state_files_open(struct state_files *files, json_t *metadata, struct error *err)
{
    drop_database(files);
    if (!lock(files, err))
        return FAULT_FOREIGN;
    count_damaged(files);
    enum database_fault fault = open_database(files, metadata, err);
    return fault == FAULT_DAMAGED ? open_database(files, metadata, err) : fault;
}

static enum database_fault reopen(struct state_files *files, struct error *err)
{
    json_auto_t *unused = must(json_object());
    return files->database ? FAULT_NONE : state_files_open(files, unused, err);
}

static enum database_fault salvage(struct state_files *files, struct error *err)
{
    size_t count;
    enum database_fault fault = database_salvage(files->database, files->to_salvage, &count, err);
    if (fault == FAULT_DISK)
        return conclude(files, fault, err);
    log_info("%zu records were whole in %s", count, files->to_salvage);
    replace_text(&files->to_salvage, NULL);
    files->has_salvaged = true;
    return conclude(files, fault, err);
}

enum database_fault state_files_load(struct state_files *files, struct store *fork,
                                     struct error *err)
{
    enum database_fault fault = reopen(files, err);
    if (!fault && files->to_salvage)
        fault = salvage(files, err);
    if (!fault)
        fault = conclude(files, database_load(files->database, fork, err), err);
    files->was_loaded = !fault;
    return fault;
}

enum database_fault state_files_write(struct state_files *files, const struct change *changes,
                                      size_t count, json_t *metadata, struct error *err)
{
    enum database_fault fault = check_files(files, false, err);
    if (!fault && !count && !json_object_size(metadata))
        return FAULT_NONE;
    if (!fault)
        fault = database_write(files->database, changes, count, metadata, err);
    return conclude(files, fault ? fault : check_files(files, true, err), err);
}

enum database_fault state_files_repair(struct state_files *files, const struct store *all,
                                       json_t *metadata, struct error *err)
{
    if (files->database) {
        enum database_fault fault = check_files(files, false, err);
        return conclude(files, fault ? fault : database_try_write(files->database, err), err);
    }
    enum database_fault fault = reopen(files, err);
    if (!fault)
        fault = conclude(files, database_fill(files->database, all, metadata, err), err);
    if (fault)
        drop_database(files);
    return fault;
}
