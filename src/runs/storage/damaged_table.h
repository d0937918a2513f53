/* Reads what SQLite can still reach of a table in a damaged file, and leaves the file as it is. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

typedef void row_visitor(void *context, int64_t rowid, sqlite3_stmt *row);

void damaged_table_read(const char *path, const char *table, row_visitor *visit, void *context);

/*
 * The same, whatever has become of the header and the schema. The table must be the first that
 * `schema` makes, since only that one always begins on the same page. The log beside the file is
 * not read.
 */
void damaged_table_read_first(const char *path, const char *schema, const char *table,
                              row_visitor *visit, void *context);
