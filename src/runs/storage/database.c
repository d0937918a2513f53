#include "database.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_in.h"
#include "base/text.h"
#include "damaged_table.h"
#include "runs/fork.h"
#include "runs/series.h"

enum {
    APPLICATION_ID = 0x524F4C4C, /* "ROLL" */
    HEADER_VERSION_AT = 60,
    HEADER_APPLICATION_AT = 68,
    /* Each row has the revision that wrote it. This empty one has that of the last removal. */
    REMOVAL_SLOT = 0,
    /*
     * A series is written whole once in this many appends, and between those only its new points.
     * Their key leads with the place in that cycle, so one report's points share a few pages.
     */
    APPEND_CYCLE = 64,
    SLOT_BITS = 48,
};

/* A write logs each page that it touches, and most parts are far smaller than a usual page. */
#define SET_PAGE_SIZE "PRAGMA page_size = 2048;"

/* The exclusive lock spares the shared-memory file. */
static const char settings[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY;"
                               "PRAGMA wal_autocheckpoint = 4000;"
                               "PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST;";

/* What each format adds. Format 2 has a kind of part that format 1 would take for damage. */
static const char *const migrations[DATABASE_FORMAT_VERSION] = {
    "CREATE TABLE parts (slot INTEGER PRIMARY KEY, kind INTEGER, bytes BLOB, revision INTEGER,"
    " checksum INTEGER);"
    "CREATE TABLE notes (name TEXT PRIMARY KEY, text TEXT) WITHOUT ROWID;",
    "",
    ("CREATE TABLE points (key INTEGER PRIMARY KEY, slot INTEGER, bytes BLOB, revision INTEGER,"
     " checksum INTEGER);"),
};

enum statement {
    BEGIN,
    COMMIT,
    PUT_PART,
    DROP_PART,
    PUT_POINTS,
    DROP_POINTS,
    PUT_METADATA,
    STATEMENTS
};

static const char *const statement_text[STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [PUT_PART] = "INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?)",
    [DROP_PART] = "DELETE FROM parts WHERE slot = ?",
    [PUT_POINTS] = "INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?)",
    [DROP_POINTS] = "DELETE FROM points WHERE key = ?",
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
    return FAULT_FOREIGN;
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
    if (is_ours && version > UINT8_MAX)
        return damaged("no release has its format's number", err);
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
    if (*version < 0 || (*version && sqlite3_column_int(query, 1) != APPLICATION_ID))
        return damaged("it is not rollcall's database", err);
    return *version > DATABASE_FORMAT_VERSION ? newer(*version, err) : FAULT_NONE;
}

static bool migrate(struct database *database, int version)
{
    if (version == DATABASE_FORMAT_VERSION)
        return true;
    AUTO_BUF struct buf sql = {0};
    buf_puts(&sql, SET_PAGE_SIZE "BEGIN;");
    while (version < DATABASE_FORMAT_VERSION)
        buf_puts(&sql, migrations[version++]);
    buf_printf(&sql, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT;",
               APPLICATION_ID, version);
    return execute(database, buf_text(&sql));
}

/* A definition with a wrong letter may still parse, and then reads the rows wrongly. */
static enum database_fault check_schema(struct database *database, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *query =
        prepare(database, "SELECT group_concat(sql || ';', '') FROM sqlite_schema"
                          " WHERE name IN ('parts', 'notes', 'points')");
    if (!query || sqlite3_step(query) != SQLITE_ROW)
        return fault_of(database, err);
    AUTO_BUF struct buf expected = {0};
    for (size_t i = 0; i < DATABASE_FORMAT_VERSION; i++)
        buf_puts(&expected, migrations[i]);
    return text_equal((const char *)sqlite3_column_text(query, 0), buf_text(&expected))
               ? FAULT_NONE
               : damaged("its tables are not rollcall's", err);
}

static enum database_fault read_metadata(struct database *database, json_t *metadata,
                                         struct error *err)
{
    int step;
    AUTO_STATEMENT sqlite3_stmt *rows =
        prepare(database, "SELECT * FROM notes WHERE text NOT NULL");
    while ((step = sqlite3_step(rows)) == SQLITE_ROW)
        json_object_set_new(metadata, (const char *)sqlite3_column_text(rows, 0),
                            json_text_or_null((const char *)sqlite3_column_text(rows, 1)));
    return step == SQLITE_DONE ? FAULT_NONE : fault_of(database, err);
}

enum database_fault database_open(const char *path, struct database **opened, json_t *metadata,
                                  struct error *err)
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
    if (!migrate(database, version) || !execute(database, settings))
        return fault_of(database, err);
    fault = check_schema(database, err);
    if (fault)
        return fault;
    for (size_t i = 0; i < STATEMENTS; i++) {
        database->statements[i] = prepare(database, statement_text[i]);
        if (!database->statements[i])
            return fault_of(database, err);
    }
    return read_metadata(database, metadata, err);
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

/* A row of `parts` or of `points`. */
struct row {
    int64_t key, label; /* a part's slot and kind; or the points' key and their series' slot */
    const void *bytes;
    size_t size;
    uint64_t revision;
};

/* SQLite checks its own structure, but not what we put in it. */
static int64_t checksum(const struct row *row)
{
    return (int64_t)(text_hash(row->bytes, row->size) + (uint64_t)row->label + row->revision);
}

static bool read_row(sqlite3_stmt *query, struct row *row, struct error *err)
{
    row->key = sqlite3_column_int64(query, 0);
    row->label = sqlite3_column_int64(query, 1);
    row->bytes = sqlite3_column_blob(query, 2);
    row->size = (size_t)sqlite3_column_bytes(query, 2);
    row->revision = (uint64_t)sqlite3_column_int64(query, 3);
    return checksum(row) == sqlite3_column_int64(query, 4) ||
           fail(err, ERR_UNAVAILABLE, "a record does not match its checksum");
}

static void *decode_row(const struct row *row, int64_t kind, struct arena *arena, struct error *err)
{
    if (kind < 0 || kind >= PART_KINDS) {
        error_set(err, ERR_UNAVAILABLE, "a record is of no known kind");
        return NULL;
    }
    return codec_from_bytes(&(struct decoder){.arena = arena}, part_type((enum part_kind)kind),
                            row->bytes, row->size, err);
}

/* The points that came after their series was last written whole, in the order of their slots. */
struct points_cursor {
    sqlite3_stmt *query;
    int step;
};

static bool load_part(const struct row *row, struct points_cursor *points, struct store *fork,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    void *message = decode_row(row, row->label, &arena, err);
    uint32_t appends = 0;
    for (struct row more; message && points->step == SQLITE_ROW &&
                          sqlite3_column_int64(points->query, 1) == row->key;
         points->step = sqlite3_step(points->query)) {
        const MetricSeries *tail = read_row(points->query, &more, err)
                                       ? decode_row(&more, PART_SERIES, &arena, err)
                                       : NULL;
        if (!tail || !series_check(message, err) || !series_check(tail, err))
            return false;
        series_append(message, tail, &arena);
        appends = (uint32_t)(more.key >> SLOT_BITS);
    }
    fork->last_slot = row->key - 1;
    struct part *part = message ? store_put(fork, message, err) : NULL;
    if (part)
        part->appends = appends;
    return part;
}

static enum database_fault load_parts(struct database *database, struct store *fork,
                                      struct error *err)
{
    AUTO_FREE char *sql =
        xasprintf("SELECT points.* FROM points JOIN parts USING (slot) WHERE kind = %d AND"
                  " points.revision > parts.revision ORDER BY slot, points.revision",
                  PART_SERIES);
    AUTO_STATEMENT sqlite3_stmt *later = prepare(database, sql);
    AUTO_STATEMENT sqlite3_stmt *parts = prepare(database, "SELECT * FROM parts ORDER BY slot");
    struct points_cursor points = {later, sqlite3_step(later)};
    int step = SQLITE_ERROR;
    for (struct row row; (points.step == SQLITE_ROW || points.step == SQLITE_DONE) &&
                         (step = sqlite3_step(parts)) == SQLITE_ROW;)
        if (!read_row(parts, &row, err) ||
            (row.key != REMOVAL_SLOT && !load_part(&row, &points, fork, err)))
            return FAULT_DAMAGED;
    return step == SQLITE_DONE ? FAULT_NONE : fault_of(database, err);
}

enum database_fault database_load(struct database *database, struct store *fork, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *check = prepare(database, "PRAGMA quick_check(1)");
    if (!check || sqlite3_step(check) != SQLITE_ROW)
        return fault_of(database, err);
    if (!text_equal((const char *)sqlite3_column_text(check, 0), "ok"))
        return damaged("its pages are inconsistent", err);

    AUTO_STATEMENT sqlite3_stmt *last =
        prepare(database, "SELECT max(revision) FROM (SELECT revision FROM parts UNION ALL SELECT "
                          "revision FROM points)");
    if (!last || sqlite3_step(last) != SQLITE_ROW)
        return fault_of(database, err);
    uint64_t revision = (uint64_t)sqlite3_column_int64(last, 0);
    fork->revision = revision - 1; /* loading adds one */

    /* What was acknowledged is loaded whole, even under limits that have since been lowered. */
    fork->max_charged_bytes = SIZE_MAX / 4;
    enum database_fault fault = load_parts(database, fork, err);
    fork_seal(fork);
    fork->revision = revision;
    return fault;
}

static bool run_statement(struct database *database, enum statement which)
{
    sqlite3_step(database->statements[which]);
    return sqlite3_reset(database->statements[which]) == SQLITE_OK;
}

static bool put_row(struct database *database, enum statement which, struct row row)
{
    sqlite3_stmt *put = database->statements[which];
    sqlite3_bind_int64(put, 1, row.key);
    sqlite3_bind_int64(put, 2, row.label);
    sqlite3_bind_blob64(put, 3, row.bytes, row.size, SQLITE_STATIC);
    sqlite3_bind_int64(put, 4, (int64_t)row.revision);
    sqlite3_bind_int64(put, 5, checksum(&row));
    return run_statement(database, which);
}

static bool drop_row(struct database *database, enum statement which, int64_t key)
{
    sqlite3_bind_int64(database->statements[which], 1, key);
    return run_statement(database, which);
}

static bool put_part(struct database *database, const struct part *part)
{
    return put_row(database, PUT_PART,
                   (struct row){part->slot, part->kind, part->bytes, part->size, part->revision});
}

static int64_t points_key(const struct part *series, uint32_t appends)
{
    return (int64_t)(appends % APPEND_CYCLE) << SLOT_BITS | series->slot;
}

static bool put_points(struct database *database, const struct part *series)
{
    AUTO_ARENA struct arena arena = {0};
    MetricSeries tail = series_tail(part_unpack(series, &arena), series->appended_points);
    uint8_t *bytes = arena_alloc(&arena, protobuf_c_message_get_packed_size(&tail.base));
    size_t size = protobuf_c_message_pack(&tail.base, bytes);
    return put_row(database, PUT_POINTS,
                   (struct row){points_key(series, series->appends), series->slot, bytes, size,
                                series->revision});
}

static bool drop_part(struct database *database, const struct part *part)
{
    for (uint32_t place = 0; part->kind == PART_SERIES && place < APPEND_CYCLE; place++)
        if (!drop_row(database, DROP_POINTS, points_key(part, place)))
            return false;
    return drop_row(database, DROP_PART, part->slot);
}

static bool mark_removal(struct database *database, uint64_t revision)
{
    return put_row(database, PUT_PART, (struct row){REMOVAL_SLOT, 0, "", 0, revision});
}

static bool put_metadata(struct database *database, const char *name, const char *text)
{
    sqlite3_bind_text(database->statements[PUT_METADATA], 1, name, -1, SQLITE_STATIC);
    sqlite3_bind_text(database->statements[PUT_METADATA], 2, text, -1, SQLITE_STATIC);
    return run_statement(database, PUT_METADATA);
}

static bool put_change(struct database *database, const struct change *change)
{
    const struct part *part = change->after;
    if (change->type == CHANGE_METADATA)
        return put_metadata(database, change->metadata_key, change->metadata_text);
    if (!part)
        return !change->before || drop_part(database, change->before);
    /* The slot staggers the cycles, so that a run's series are not all written whole at once. */
    bool is_whole = !part->appended_points || (part->appends + part->slot) % APPEND_CYCLE == 0;
    return is_whole ? put_part(database, part) : put_points(database, part);
}

static bool begin_with(struct database *database, json_t *metadata)
{
    bool succeeded = run_statement(database, BEGIN);
    const char *name;
    json_t *text;
    json_object_foreach (metadata, name, text)
        succeeded = succeeded && put_metadata(database, name, json_string_value(text));
    return succeeded;
}

static enum database_fault commit(struct database *database, bool succeeded, struct error *err)
{
    return succeeded && run_statement(database, COMMIT) ? FAULT_NONE : fault_of(database, err);
}

enum database_fault database_write(struct database *database, const struct change *changes,
                                   size_t count, json_t *metadata, struct error *err)
{
    bool succeeded = begin_with(database, metadata);
    uint64_t removed_at = 0;
    for (const struct change *change = changes; succeeded && count--; change++) {
        succeeded = put_change(database, change);
        if (change->before && !change->after)
            removed_at = change->revision;
    }
    return commit(database, succeeded && (!removed_at || mark_removal(database, removed_at)), err);
}

enum database_fault database_fill(struct database *database, const struct store *store,
                                  json_t *metadata, struct error *err)
{
    bool succeeded = begin_with(database, metadata);
    for (size_t i = 0; i < store->by_id.count; i++) {
        const struct part_list *lists = store->by_id.items[i]->parts;
        for (const struct part_list *list = lists; list < lists + PART_KINDS; list++)
            for (size_t j = 0; succeeded && j < list->count; j++)
                succeeded = put_part(database, list->items[j]);
    }
    return commit(database, succeeded && mark_removal(database, store->revision), err);
}

struct salvage {
    struct database *into;
    enum statement put;
    size_t count;
    bool has_failed;
};

/* No checksum covers a row's key, and a wrong one must not make later slots overflow. */
static void take_if_whole(void *context, int64_t key, sqlite3_stmt *query)
{
    struct salvage *salvage = context;
    struct row row;
    struct error ignored;
    if (!read_row(query, &row, &ignored) || (salvage->put == PUT_PART && key >> SLOT_BITS))
        return;
    row.key = key;
    row.bytes = row.bytes ? row.bytes : "";
    salvage->has_failed |= !put_row(salvage->into, salvage->put, row);
    salvage->count++;
}

enum database_fault database_salvage(struct database *database, const char *path, size_t *count,
                                     struct error *err)
{
    struct salvage salvage = {database, PUT_PART, .has_failed = !run_statement(database, BEGIN)};
    AUTO_FREE char *schema = xasprintf(SET_PAGE_SIZE "%s", migrations[0]);
    AUTO_FREE char *log_path = xasprintf("%s-wal", path);
    struct stat log;
    if (stat(log_path, &log) == 0 && log.st_size)
        damaged_table_read(path, "parts", take_if_whole, &salvage);
    if (!salvage.count)
        damaged_table_read_first(path, schema, "parts", take_if_whole, &salvage);
    salvage.put = PUT_POINTS;
    damaged_table_read(path, "points", take_if_whole, &salvage);
    *count = salvage.count;
    return commit(database, !salvage.has_failed, err);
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
