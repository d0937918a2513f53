#include "database.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_in.h"
#include "base/text.h"

enum {
    APPLICATION_ID = 0x524F4C4C, /* "ROLL" */
    HEADER_VERSION_AT = 60,
    HEADER_APPLICATION_AT = 68,
    /* Each row has the revision that wrote it. This empty one has that of the last removal. */
    REMOVAL_SLOT = 0,
};

/*
 * A commit reaches the kernel before it is acknowledged, so it survives SIGKILL, but only a
 * checkpoint waits for the disk. The exclusive lock spares the shared-memory file.
 */
static const char settings[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                               "PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY;"
                               "PRAGMA wal_autocheckpoint = 4000;"
                               "PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST;";

/* A write logs each page that it touches, and most parts are far smaller than a usual page. */
static const char schema[] =
    "PRAGMA page_size = 2048; BEGIN;"
    "CREATE TABLE parts (slot INTEGER PRIMARY KEY, kind INTEGER, bytes BLOB, revision INTEGER,"
    " checksum INTEGER);"
    "CREATE TABLE notes (name TEXT PRIMARY KEY, text TEXT) WITHOUT ROWID;"
    "PRAGMA application_id = %d; PRAGMA user_version = %d;"
    "COMMIT;";

enum statement { BEGIN, COMMIT, PUT_PART, DROP_PART, PUT_METADATA, STATEMENTS };

static const char *const statement_text[STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [PUT_PART] = "INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?)",
    [DROP_PART] = "DELETE FROM parts WHERE slot = ?",
    [PUT_METADATA] = "INSERT OR REPLACE INTO notes VALUES (?, ?)",
};

struct database {
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENTS];
};

static void finalize_pointee(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define AUTO_STATEMENT __attribute__((cleanup(finalize_pointee)))

static enum database_fault damaged(const char *how, struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "%s", how);
    return FAULT_DAMAGED;
}

static enum database_fault newer(int64_t version, struct error *err)
{
    error_set(err, ERR_CONFLICT,
              "it has format %lld, and this release reads up to %d; use a newer rollcall",
              (long long)version, DATABASE_FORMAT_VERSION);
    return FAULT_NEWER;
}

/* Describes SQLite's last error, and abandons any transaction. */
static enum database_fault fault_of(struct database *database, struct error *err)
{
    int code = sqlite3_errcode(database->sqlite), cause = sqlite3_system_errno(database->sqlite);
    bool is_io = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    bool is_full = code == SQLITE_FULL || (is_io && (cause == ENOSPC || cause == EDQUOT));
    error_set(err, is_full ? ERR_NO_ROOM : ERR_UNAVAILABLE, "%s%s%s",
              sqlite3_errmsg(database->sqlite), is_io && cause ? ": " : "",
              is_io && cause ? strerror(cause) : "");
    if (!sqlite3_get_autocommit(database->sqlite))
        sqlite3_exec(database->sqlite, "ROLLBACK", NULL, NULL, NULL);
    /* Our statements are fixed, so SQLITE_ERROR means that the tables are not ours. */
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ? FAULT_DAMAGED
                                                                                   : FAULT_DISK;
}

static bool execute(struct database *database, const char *sql)
{
    return sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL);
    return statement;
}

/* Merely opening the file with SQLite would leave a log beside it, so its header is read first. */
static enum database_fault check_header(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail_on_file(err, "open", path);
        return FAULT_DISK;
    }
    uint32_t header[100 / sizeof(uint32_t)] = {0};
    ssize_t size = pread(fd, header, sizeof header, 0);
    uint32_t version = ntohl(header[HEADER_VERSION_AT / sizeof *header]);
    bool is_ours = ntohl(header[HEADER_APPLICATION_AT / sizeof *header]) == APPLICATION_ID;
    if (is_ours && version > DATABASE_FORMAT_VERSION)
        return newer(version, err);
    /* With a log at hand SQLite would skip this page, and hide the damage for a time. */
    return size > 0 && memcmp(header, "SQLite format 3", sizeof "SQLite format 3") != 0
               ? damaged("it is not a database", err)
               : FAULT_NONE;
}

static enum database_fault read_version(struct database *database, int *version, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *query =
        prepare(database, "SELECT * FROM pragma_user_version, pragma_application_id");
    if (!query || sqlite3_step(query) != SQLITE_ROW)
        return fault_of(database, err);
    *version = sqlite3_column_int(query, 0);
    if (*version && sqlite3_column_int(query, 1) != APPLICATION_ID)
        return damaged("it is not rollcall's database", err);
    return *version > DATABASE_FORMAT_VERSION ? newer(*version, err) : FAULT_NONE;
}

enum database_fault database_open(const char *path, struct database **opened, struct error *err)
{
    struct database *database = *opened = xcalloc(1, sizeof *database);
    enum database_fault fault = check_header(path, err);
    if (fault)
        return fault;
    if (sqlite3_open_v2(path, &database->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) ||
        !execute(database, "PRAGMA locking_mode = EXCLUSIVE"))
        return fault_of(database, err);
    int version = 0;
    fault = read_version(database, &version, err);
    if (fault)
        return fault;

    AUTO_FREE char *creation = xasprintf(schema, APPLICATION_ID, DATABASE_FORMAT_VERSION);
    /* Format 2 only adds a kind of part, which a release that knows format 1 would take for damage.
     */
    AUTO_FREE char *upgrade = xasprintf("PRAGMA user_version = %d", DATABASE_FORMAT_VERSION);
    if ((version < DATABASE_FORMAT_VERSION && !execute(database, version ? upgrade : creation)) ||
        !execute(database, settings))
        return fault_of(database, err);
    for (size_t i = 0; i < STATEMENTS; i++) {
        database->statements[i] = prepare(database, statement_text[i]);
        if (!database->statements[i])
            return fault_of(database, err);
    }
    return FAULT_NONE;
}

void database_close(struct database *database, bool is_sound)
{
    if (!database)
        return;
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(database->statements[i]);
    if (database->sqlite && !is_sound)
        sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(database->sqlite);
    free(database);
}

/* SQLite checks its own structure, but not what we put in it. */
static int64_t checksum(int kind, const void *bytes, size_t size, uint64_t revision)
{
    return (int64_t)(text_hash(bytes, size) + (uint64_t)kind + revision);
}

static bool load_row(sqlite3_stmt *row, struct store *store, struct error *err)
{
    int64_t slot = sqlite3_column_int64(row, 0);
    int kind = sqlite3_column_int(row, 1);
    const void *bytes = sqlite3_column_blob(row, 2);
    size_t size = (size_t)sqlite3_column_bytes(row, 2);
    uint64_t revision = (uint64_t)sqlite3_column_int64(row, 3);
    if (kind < 0 || kind >= PART_KINDS ||
        checksum(kind, bytes, size, revision) != sqlite3_column_int64(row, 4))
        return fail(err, ERR_UNAVAILABLE, "a record does not match its checksum");

    if (slot == REMOVAL_SLOT)
        return true;

    AUTO_ARENA struct arena arena = {0};
    void *message = codec_from_bytes(&(struct decoder){.arena = &arena},
                                     part_type((enum part_kind)kind), bytes, size, err);
    store->last_slot = slot - 1;
    return message && store_put(store, message, err);
}

static enum database_fault load_rows(struct database *database, struct store *store,
                                     json_t *metadata, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *check = prepare(database, "PRAGMA quick_check(1)");
    if (!check || sqlite3_step(check) != SQLITE_ROW)
        return fault_of(database, err);
    if (!text_equal((const char *)sqlite3_column_text(check, 0), "ok"))
        return damaged("its pages are inconsistent", err);

    AUTO_STATEMENT sqlite3_stmt *last = prepare(database, "SELECT max(revision) FROM parts");
    if (!last || sqlite3_step(last) != SQLITE_ROW)
        return fault_of(database, err);
    store->revision = (uint64_t)sqlite3_column_int64(last, 0) - 1; /* loading adds one */

    int step;
    AUTO_STATEMENT sqlite3_stmt *parts = prepare(database, "SELECT * FROM parts ORDER BY slot");
    while ((step = sqlite3_step(parts)) == SQLITE_ROW)
        if (!load_row(parts, store, err))
            return FAULT_DAMAGED;
    if (step != SQLITE_DONE)
        return fault_of(database, err);

    AUTO_STATEMENT sqlite3_stmt *rows =
        prepare(database, "SELECT * FROM notes WHERE text NOT NULL");
    while ((step = sqlite3_step(rows)) == SQLITE_ROW)
        json_object_set_new(metadata, (const char *)sqlite3_column_text(rows, 0),
                            json_text_or_null((const char *)sqlite3_column_text(rows, 1)));
    return step == SQLITE_DONE ? FAULT_NONE : fault_of(database, err);
}

enum database_fault database_load(struct database *database, struct store *store, json_t *metadata,
                                  struct error *err)
{
    /* What was acknowledged is loaded whole, even under limits that have since been lowered. */
    const struct store before = *store;
    store->max_runs = store->max_charged_bytes = SIZE_MAX / 4;
    store->journal = NULL;
    enum database_fault fault = load_rows(database, store, metadata, err);
    if (!store->change_count)
        store->revision++;
    if (fault) {
        store_rollback(store);
        store->revision = before.revision;
    } else {
        store_commit(store, QUOTA_IMPORT, err);
    }
    store->max_runs = before.max_runs;
    store->max_charged_bytes = before.max_charged_bytes;
    store->journal = before.journal;
    return fault;
}

static bool run_statement(struct database *database, enum statement which)
{
    sqlite3_step(database->statements[which]);
    return sqlite3_reset(database->statements[which]) == SQLITE_OK;
}

static bool put_row(struct database *database, int64_t slot, int kind, const void *bytes,
                    size_t size, uint64_t revision)
{
    sqlite3_stmt *put = database->statements[PUT_PART];
    sqlite3_bind_int64(put, 1, slot);
    sqlite3_bind_int(put, 2, kind);
    sqlite3_bind_blob64(put, 3, bytes, size, SQLITE_STATIC);
    sqlite3_bind_int64(put, 4, (int64_t)revision);
    sqlite3_bind_int64(put, 5, checksum(kind, bytes, size, revision));
    return run_statement(database, PUT_PART);
}

static bool put_part(struct database *database, const struct part *part)
{
    return put_row(database, part->slot, (int)part->kind, part->bytes, part->size, part->revision);
}

static bool mark_removal(struct database *database, uint64_t revision)
{
    return put_row(database, REMOVAL_SLOT, 0, "", 0, revision);
}

static bool put_metadata(struct database *database, const char *name, const char *text)
{
    sqlite3_bind_text(database->statements[PUT_METADATA], 1, name, -1, SQLITE_STATIC);
    sqlite3_bind_text(database->statements[PUT_METADATA], 2, text, -1, SQLITE_STATIC);
    return run_statement(database, PUT_METADATA);
}

static bool put_change(struct database *database, const struct change *change)
{
    if (change->type == CHANGE_METADATA)
        return put_metadata(database, change->metadata_key, change->metadata_text);
    if (change->after)
        return put_part(database, change->after);
    if (!change->before)
        return true;
    sqlite3_bind_int64(database->statements[DROP_PART], 1, change->before->slot);
    return run_statement(database, DROP_PART);
}

static enum database_fault commit(struct database *database, bool succeeded, struct error *err)
{
    return succeeded && run_statement(database, COMMIT) ? FAULT_NONE : fault_of(database, err);
}

enum database_fault database_write(struct database *database, const struct store *store,
                                   uint64_t revision, struct error *err)
{
    bool succeeded = run_statement(database, BEGIN), removes = false;
    for (size_t i = 0; succeeded && i < store->change_count; i++) {
        succeeded = put_change(database, &store->changes[i]);
        removes |= store->changes[i].before && !store->changes[i].after;
    }
    return commit(database, succeeded && (!removes || mark_removal(database, revision)), err);
}

enum database_fault database_fill(struct database *database, const struct store *store,
                                  json_t *metadata, struct error *err)
{
    bool succeeded = run_statement(database, BEGIN);
    for (size_t i = 0; i < store->by_id.count; i++) {
        const struct part_list *lists = store->by_id.items[i]->parts;
        for (const struct part_list *list = lists; list < lists + PART_KINDS; list++)
            for (size_t j = 0; succeeded && j < list->count; j++)
                succeeded = put_part(database, list->items[j]);
    }
    const char *name;
    json_t *text;
    json_object_foreach (metadata, name, text)
        succeeded = succeeded && put_metadata(database, name, json_string_value(text));
    return commit(database, succeeded && mark_removal(database, store->revision), err);
}

enum database_fault database_try_write(struct database *database, struct error *err)
{
    /* Emptying the log may itself make the room. */
    sqlite3_wal_checkpoint_v2(database->sqlite, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return execute(database,
                   "INSERT OR REPLACE INTO notes VALUES ('trial', hex(randomblob(131072)));"
                   "DELETE FROM notes WHERE name = 'trial'")
               ? FAULT_NONE
               : fault_of(database, err);
}
