/* Reads what SQLite can still reach of a table in a damaged file, and leaves the file as it is. */
#pragma once

#include <sqlite3.h>

/* The table's first column is its rowid. */
void damaged_table_read(const char *path, const char *table,
                        void (*visit)(void *context, sqlite3_stmt *row), void *context);
