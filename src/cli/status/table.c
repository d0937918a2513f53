/* Columns that line up in a terminal. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "views.h"

/* A longer cell is printed whole, but pushes only its own row out of line. */
enum { WIDEST_COLUMN = 64, GAP = 2 };

struct table table_with_headings(const char *headings)
{
    struct table table = {.has_headings = true};
    AUTO_FREE char *copy = xstrdup(headings);
    for (char *rest = copy, *heading; (heading = strsep(&rest, " ")); table.columns++)
        table_add(&table, heading);
    return table;
}

void table_add(struct table *table, const char *text)
{
    bool is_full = (table->count & (table->count - 1)) == 0;
    if (is_full)
        table->cells = xreallocarray(table->cells, 2 * table->count + 1, sizeof *table->cells);
    struct buf cell = {0};
    buf_add_printable(&cell, text ? text : "");
    table->cells[table->count++] = buf_take(&cell);
}

void table_addf(struct table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    table_add(table, text);
}

void table_add_member(struct table *table, const json_t *object, const char *key)
{
    AUTO_BUF struct buf text = {0};
    buf_add_value(&text, json_in_get(object, key));
    table_add(table, buf_text(&text));
}

void table_add_span(struct table *table, uint64_t start, uint64_t end)
{
    AUTO_BUF struct buf text = {0};
    if (start)
        buf_add_duration(&text, end > start ? (end - start) / SECOND * SECOND : 0);
    table_add(table, buf_text(&text));
}

/* 0 for a column with nothing to show. */
static size_t column_width(const struct table *table, size_t column)
{
    size_t widest = 0;
    bool has_values = false;
    for (size_t i = column; i < table->count; i += table->columns) {
        size_t width = display_width(table->cells[i]);
        widest = width > widest ? width : widest;
        has_values |= width && !(table->has_headings && i == column);
    }
    return !has_values ? 0 : widest < WIDEST_COLUMN ? widest : WIDEST_COLUMN;
}

void table_write(struct buf *out, const struct table *table)
{
    AUTO_FREE size_t *widths = xcalloc(table->columns, sizeof *widths);
    for (size_t column = 0; column < table->columns; column++)
        widths[column] = column_width(table, column);

    for (size_t row = 0; row < table->count; row += table->columns) {
        size_t padding = 0;
        for (size_t column = 0; column < table->columns; column++) {
            if (!widths[column])
                continue;
            const char *cell = table->cells[row + column];
            cell = *cell ? cell : "-";
            buf_printf(out, "%*s%s", (int)padding, "", cell);
            size_t width = display_width(cell);
            padding = GAP + (width < widths[column] ? widths[column] - width : 0);
        }
        buf_putc(out, '\n');
    }
}

void table_write_section(struct buf *out, const struct table *table)
{
    if (table->count == table->columns)
        return;
    table_write(out, table);
    buf_putc(out, '\n');
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
}
