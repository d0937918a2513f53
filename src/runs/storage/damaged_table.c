#include "damaged_table.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/mem.h"

/* A file that is damaged all over must not be searched for ever. */
enum { MOST_GAPS = 10000 };

enum { HEADER_PAGE_SIZE_AT = 16, HEADER_PAGE_COUNT_AT = 28 };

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

static void read_around_gaps(sqlite3 *sqlite, const char *table, row_visitor *visit, void *context)
{
    sqlite3_stmt *query = NULL;
    AUTO_FREE char *sql = xasprintf("SELECT *, rowid FROM %s WHERE rowid >= ?", table);
    /* The second lets it go on where the file's size or another table's definition is wrong. */
    sqlite3_exec(sqlite, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON", NULL, NULL,
                 NULL);
    sqlite3_prepare_v2(sqlite, sql, -1, &query, NULL);
    int64_t next = 0;
    for (int gaps = 0; query && gaps < MOST_GAPS; gaps++) {
        int step = seek(query, next);
        for (; step == SQLITE_ROW; step = sqlite3_step(query)) {
            int64_t key = sqlite3_column_int64(query, sqlite3_column_count(query) - 1);
            next = key >= next && key < INT64_MAX / 8 ? key + 1 : next;
            visit(context, key, query);
        }
        next = step == SQLITE_DONE ? 0 : end_of_gap(query, next);
        if (!next)
            break;
    }
    sqlite3_finalize(query);
}

void damaged_table_read(const char *path, const char *table, row_visitor *visit, void *context)
{
    sqlite3 *sqlite = NULL;
    if (sqlite3_open_v2(path, &sqlite, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK) {
        sqlite3_db_config(sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        read_around_gaps(sqlite, table, visit, context);
    }
    sqlite3_close(sqlite);
}

/* Gives the image the first page of a new database, which holds the header and the schema. */
static bool replace_first_page(sqlite3 *sqlite, const char *schema, uint8_t *image, size_t size)
{
    sqlite3_int64 new_size = 0;
    sqlite3_exec(sqlite, schema, NULL, NULL, NULL);
    uint8_t *new_image = sqlite3_serialize(sqlite, "main", &new_size, 0);
    size_t page_size = new_image ? (size_t)new_image[HEADER_PAGE_SIZE_AT] << 8 : 0;
    bool fits = page_size && page_size <= size;
    if (fits) {
        memcpy(image, new_image, page_size);
        /* With no count of pages, SQLite goes by the size of the file. */
        memset(image + HEADER_PAGE_COUNT_AT, 0, sizeof(uint32_t));
    }
    sqlite3_free(new_image);
    return fits;
}

void damaged_table_read_first(const char *path, const char *schema, const char *table,
                              row_visitor *visit, void *context)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return;
    size_t size = (size_t)file.st_size;
    uint8_t *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (image == MAP_FAILED)
        return;
    sqlite3 *sqlite = NULL;
    if (sqlite3_open(":memory:", &sqlite) == SQLITE_OK &&
        replace_first_page(sqlite, schema, image, size) &&
        sqlite3_deserialize(sqlite, "main", image, file.st_size, file.st_size,
                            SQLITE_DESERIALIZE_READONLY) == SQLITE_OK)
        read_around_gaps(sqlite, table, visit, context);
    sqlite3_close(sqlite);
    munmap(image, size);
}
