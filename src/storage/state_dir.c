#include "storage/state_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json_in.h"
#include "base/log.h"
#include "base/text.h"
#include "database.h"

#define DATABASE_NAME "state.db"
#define DAMAGED_PREFIX "damaged-"
#define RETRY_INTERVAL SECOND

struct state_dir {
    const char *path;
    char *database_path;
    int lock_fd;
    struct store *store;
    struct database *database; /* NULL while it cannot be opened */
    bool is_loaded;            /* from then on memory is complete, and can refill a new database */
    json_t *metadata;

    bool is_failing;
    struct error problem;
    struct timer retry;
    void (*on_recovery)(void *context);
    void *context;
};

static void drop_database(struct state_dir *dir)
{
    database_close(dir->database, false);
    dir->database = NULL;
}

static void set_aside(struct state_dir *dir, const char *damage)
{
    drop_database(dir);
    AUTO_FREE char *kept =
        xasprintf("%s/" DAMAGED_PREFIX "%" PRIu64 ".db", dir->path, clock_wall());
    AUTO_FREE char *log = xasprintf("%s-wal", dir->database_path);
    AUTO_FREE char *kept_log = xasprintf("%s-wal", kept);
    rename(log, kept_log);
    if (rename(dir->database_path, kept) == 0)
        log_error("%s is damaged (%s), and is kept as %s; %s", dir->database_path, damage, kept,
                  dir->is_loaded ? "writing a new one from memory" : "starting with no state");
}

static enum database_fault attach_once(struct state_dir *dir, struct error *err)
{
    enum database_fault fault = database_open(dir->database_path, &dir->database, err);
    if (!fault)
        fault = dir->is_loaded ? database_fill(dir->database, dir->store, dir->metadata, err)
                               : database_load(dir->database, dir->store, dir->metadata, err);
    dir->is_loaded |= !fault;
    if (fault == FAULT_DAMAGED)
        set_aside(dir, err->detail);
    else if (fault)
        drop_database(dir);
    return fault;
}

static enum database_fault attach(struct state_dir *dir, struct error *err)
{
    enum database_fault fault = attach_once(dir, err);
    return fault == FAULT_DAMAGED ? attach_once(dir, err) : fault;
}

static void note_outcome(struct state_dir *dir, enum database_fault fault, struct error *err)
{
    if (fault == FAULT_DAMAGED && dir->database)
        set_aside(dir, err->detail);
    if (fault) {
        error_prefix(err, "cannot write to --state-dir: ");
        dir->problem = *err;
        if (!dir->is_failing)
            log_error("%s; writes are refused until that passes", err->detail);
        timer_start_by(&dir->retry, RETRY_INTERVAL);
    } else if (dir->is_failing) {
        log_info("--state-dir can be written again");
        timer_stop(&dir->retry);
        dir->on_recovery(dir->context);
    }
    dir->is_failing = fault;
}

static void retry(void *context)
{
    struct state_dir *dir = context;
    struct error err;
    note_outcome(dir, dir->database ? database_try_write(dir->database, &err) : attach(dir, &err),
                 &err);
}

static bool journal(void *context, const struct store *store, uint64_t revision, struct error *err)
{
    struct state_dir *dir = context;
    if (!dir->database) {
        *err = dir->problem;
        return false;
    }
    enum database_fault fault = database_write(dir->database, store, revision, err);
    for (size_t i = 0; !fault && i < store->change_count; i++)
        if (store->changes[i].type == CHANGE_METADATA)
            json_object_set_new(dir->metadata, store->changes[i].metadata_key,
                                json_text_or_null(store->changes[i].metadata_text));
    note_outcome(dir, fault, err);
    return !fault;
}

/* A lock on the directory itself writes nothing, and ends with the process. */
static bool lock(struct state_dir *dir, struct error *err)
{
    dir->lock_fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->lock_fd < 0)
        return fail_on_file(err, "open", dir->path);
    if (flock(dir->lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return fail(err, ERR_CONFLICT, "%s is in use by another rollcall process", dir->path);
    return true;
}

static bool start(struct state_dir *dir, struct error *err)
{
    if (!make_directories(dir->path, 0700, err) || !lock(dir, err))
        return false;
    enum database_fault fault = attach(dir, err);
    if (fault == FAULT_NEWER)
        return fail_within(err, "%s: ", dir->database_path);
    note_outcome(dir, fault, err);
    return true;
}

struct state_dir *state_dir_open(struct event_base *loop, const char *path, struct store *store,
                                 void (*on_recovery)(void *), void *context, struct error *err)
{
    struct state_dir *dir = xmalloc(sizeof *dir);
    *dir = (struct state_dir){.path = path,
                              .database_path = xasprintf("%s/" DATABASE_NAME, path),
                              .lock_fd = -1,
                              .store = store,
                              .metadata = must(json_object()),
                              .on_recovery = on_recovery,
                              .context = context};
    timer_init(&dir->retry, loop, retry, dir);
    store->journal = journal;
    store->journal_context = dir;
    if (start(dir, err))
        return dir;
    error_prefix(err, "--state-dir: ");
    state_dir_close(dir);
    return NULL;
}

void state_dir_close(struct state_dir *dir)
{
    if (!dir)
        return;
    dir->store->journal = NULL;
    database_close(dir->database, true);
    close_pointee(&dir->lock_fd);
    timer_free(&dir->retry);
    json_decref(dir->metadata);
    free(dir->database_path);
    free(dir);
}

const char *state_dir_metadata(const struct state_dir *dir, const char *name)
{
    return dir ? json_string_value(json_object_get(dir->metadata, name)) : NULL;
}

const char *state_dir_problem(const struct state_dir *dir)
{
    return dir && dir->is_failing ? dir->problem.detail : NULL;
}

size_t state_dir_damaged_files(const struct state_dir *dir)
{
    DIR *listing = dir ? opendir(dir->path) : NULL;
    if (!listing)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += text_after(entry->d_name, DAMAGED_PREFIX) && !strstr(entry->d_name, "-wal");
    closedir(listing);
    return count;
}

bool state_dir_check_loaded(const struct state_dir *dir, struct error *err)
{
    struct stat file;
    if (!dir || dir->is_loaded ||
        (stat(dir->database_path, &file) ? errno == ENOENT : !file.st_size))
        return true;
    return fail(err, ERR_UNAVAILABLE, "the stored state is not loaded: %s", dir->problem.detail);
}
