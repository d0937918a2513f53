#include "damaged_table.h"

#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

/* A file that is damaged all over must not be searched for ever. */
enum { MOST_GAPS = 10000 };

static int seek(sqlite3_stmt *query, int64_t least)
{
    sqlite3_reset(query);
    sqlite3_bind_int64(query, 1, least);
    return sqlite3_step(query);
}

static bool can_seek(sqlite3_stmt *query, int64_t least)
{
    int step = seek(query, least);
    return step == SQLITE_ROW || step == SQLITE_DONE;
}

/* The first key past `bad` from which reading works again, or 0. */
static int64_t end_of_gap(sqlite3_stmt *query, int64_t bad)
{
    int64_t stride = 1;
    for (; !can_seek(query, bad + stride); stride *= 2) {
        bad += stride;
        if (bad > INT64_MAX / 8)
            return 0;
    }
    int64_t good = bad + stride;
    while (good - bad > 1) {
        int64_t middle = bad + (good - bad) / 2;
        *(can_seek(query, middle) ? &good : &bad) = middle;
    }
    return good;
}

void damaged_table_read(const char *path, const char *table,
                        void (*visit)(void *context, sqlite3_stmt *row), void *context)
{
    sqlite3 *sqlite = NULL;
    sqlite3_stmt *query = NULL;
    AUTO_FREE char *sql = xasprintf("SELECT * FROM %s WHERE rowid >= ?", table);
    if (sqlite3_open_v2(path, &sqlite, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK) {
        sqlite3_db_config(sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        /* The second lets it go on where the file's size or another table's definition is wrong. */
        sqlite3_exec(sqlite, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON", NULL,
                     NULL, NULL);
        sqlite3_prepare_v2(sqlite, sql, -1, &query, NULL);
    }
    int64_t next = 0;
    for (int gaps = 0; query && gaps < MOST_GAPS; gaps++) {
        int step = seek(query, next);
        for (; step == SQLITE_ROW; step = sqlite3_step(query)) {
            int64_t key = sqlite3_column_int64(query, 0);
            next = key >= next && key < INT64_MAX / 8 ? key + 1 : next;
            visit(context, query);
        }
        next = step == SQLITE_DONE ? 0 : end_of_gap(query, next);
        if (!next)
            break;
    }
    sqlite3_finalize(query);
    sqlite3_close(sqlite);
}
