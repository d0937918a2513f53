/* The sections of `rollcall status`, and the tables and text that they are made of. */
#pragma once

#include "base/buf.h"
#include "base/json_in.h"

/* table.c */

/* Cells are added row by row. A column that is empty below its heading is left out. */
struct table {
    size_t columns, count;
    bool has_headings;
    char **cells;
};

#define AUTO_TABLE __attribute__((cleanup(table_free)))

/* `headings` has a space between each two. */
struct table table_with_headings(const char *headings);

/* These make the text printable. NULL is an empty cell. */
void table_add(struct table *table, const char *text);
void table_addf(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_add_member(struct table *table, const json_t *object, const char *key);

/* The time from `start` until `end`; empty if `start` is 0. */
void table_add_span(struct table *table, uint64_t start, uint64_t end);

void table_write(struct buf *out, const struct table *table);
/* Writes the table and an empty line, or nothing if it has only headings. */
void table_write_section(struct buf *out, const struct table *table);
void table_free(struct table *table);

/* text.c */

/* A member of an object; "" and 0 stand for one that is absent. */
const char *text_at(const json_t *object, const char *key);
uint64_t uint_at(const json_t *object, const char *key);

/* Adds a string, a number, or a list of them. Anything else adds nothing. */
void buf_add_value(struct buf *buf, const json_t *value);

/* Adds the last `most` lines of `text`, printable and indented. */
void buf_add_quoted(struct buf *buf, const char *text, size_t most);

/* The columns that printable text takes up in a terminal. */
size_t display_width(const char *text);

/* The sections. Each ends with an empty line, and `now` is the wall clock. */

void status_write_task(struct buf *out, const json_t *task, const json_t *addresses);
void status_write_roster(struct buf *out, const json_t *roster, bool with_failure, uint64_t now);
void status_write_runs(struct buf *out, const json_t *list, bool is_filtered, uint64_t now);
void status_write_jobs(struct buf *out, const json_t *list, bool is_filtered, uint64_t now);
void status_write_nodes(struct buf *out, const json_t *list);
void status_write_run(struct buf *out, const json_t *run, const json_t *history, uint64_t now);
void status_write_goodput(struct buf *out, const json_t *goodput);
