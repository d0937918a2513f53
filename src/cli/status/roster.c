/* The roster: the first failure, then a grid with one character for each rank. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "views.h"

enum {
    RANKS_IN_GROUP = 10,
    RANKS_IN_ROW = 50,
    MOST_UNFOLDED_RANKS = 1024,
    MOST_LISTED_MEMBERS = 16,
    MOST_RANGES = 12,
    FAILURE_LINES = 10,
    SLOWEST_MARK = 's',
};

/* The last is for a rank that has never checked in. */
static const struct state {
    const char *name;
    char mark;
    bool is_well;
} states[] = {
    {"present", '.', true}, {"finished", '=', true}, {"failed", 'X', false},
    {"lost", '?', false},   {"left", '<', false},    {"absent", '_', false},
};

static char mark_of(const char *state)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(states) && !text_equal(states[i].name, state))
        i++;
    return states[i].mark;
}

static void add_outcome(struct buf *out, const json_t *ended)
{
    const json_t *signal = json_in_get(ended, "signal"), *code = json_in_get(ended, "exit_code");
    buf_puts(out, signal ? "signal " : code ? "exit code " : "");
    buf_add_value(out, signal ? signal : code);
}

static void write_failure(struct buf *out, const json_t *failure, uint64_t now)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "First failure: rank %" PRIu64 " on %s, ", uint_at(failure, "rank"),
               text_at(failure, "host"));
    size_t before = line.size;
    add_outcome(&line, failure);
    buf_puts(&line, line.size == before ? "no exit status" : "");
    uint64_t time_ns = uint_at(failure, "time_ns");
    if (time_ns && time_ns <= now) {
        buf_puts(&line, ", ");
        buf_add_duration(&line, (now - time_ns) / SECOND * SECOND);
        buf_puts(&line, " ago");
    }
    buf_add_printable(out, buf_text(&line));
    buf_putc(out, '\n');
    buf_add_quoted(out, text_at(failure, "detail"), FAILURE_LINES);
    buf_putc(out, '\n');
}

static void add_ranges(struct buf *out, const char *marks, char mark)
{
    size_t ranges = 0;
    for (const char *first = marks, *last; (first = strchr(first, mark)); first = last + 1) {
        if (ranges++ == MOST_RANGES) {
            buf_puts(out, ", ...");
            return;
        }
        for (last = first; last[1] == mark;)
            last++;
        buf_printf(out, "%s%td", ranges > 1 ? ", " : "", first - marks);
        if (last > first)
            buf_printf(out, "-%td", last - marks);
    }
}

static void write_legend(struct buf *out, const char *marks)
{
    for (const struct state *state = states; state < states + COUNT_OF(states); state++) {
        size_t count = 0;
        for (const char *c = marks; *c; c++)
            count += *c == state->mark;
        if (!count)
            continue;
        buf_printf(out, "  %c %zu %s", state->mark, count, state->name);
        if (!state->is_well) {
            buf_puts(out, count == 1 ? ": rank " : ": ranks ");
            add_ranges(out, marks, state->mark);
        }
        buf_putc(out, '\n');
    }
}

/* In a large grid, rows that repeat the one above are folded into a star, as od does. */
static void write_grid(struct buf *out, const char *marks, size_t count)
{
    bool was_folded = false;
    for (size_t row = 0; row < count; row += RANKS_IN_ROW) {
        bool is_folded = count > MOST_UNFOLDED_RANKS && row && row + RANKS_IN_ROW < count &&
                         memcmp(marks + row, marks + row - RANKS_IN_ROW, RANKS_IN_ROW) == 0;
        if (is_folded && !was_folded)
            buf_puts(out, "      *\n");
        was_folded = is_folded;
        if (is_folded)
            continue;
        buf_printf(out, "%7zu ", row);
        for (size_t at = row; at < count && at < row + RANKS_IN_ROW; at += RANKS_IN_GROUP)
            buf_printf(out, " %.*s", RANKS_IN_GROUP, marks + at);
        buf_putc(out, '\n');
    }
}

/* Every member of a small job; of a large one, the slowest and the first that are in trouble. */
static void write_members(struct buf *out, const json_t *roster, uint64_t now)
{
    AUTO_TABLE struct table table = table_with_headings("RANK HOST IP STATE OUTCOME STEP QUIET");
    const json_t *members = json_in_get(roster, "members");
    for (size_t i = 0, listed = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        const char *state = text_at(member, "state");
        bool is_present = text_equal(state, "present");
        bool is_of_note = json_array_size(members) <= MOST_LISTED_MEMBERS ||
                          !(is_present || text_equal(state, "finished"));
        if (!json_equal(json_in_get(member, "rank"), json_in_get(roster, "slowest_rank")) &&
            (!is_of_note || listed++ >= MOST_LISTED_MEMBERS))
            continue;
        AUTO_BUF struct buf outcome = {0};
        add_outcome(&outcome, member);
        table_add_member(&table, member, "rank");
        table_add_member(&table, member, "host");
        table_add_member(&table, member, "ip");
        table_add(&table, state);
        table_add(&table, buf_text(&outcome));
        table_add_member(&table, member, "step");
        table_add_span(&table, is_present ? uint_at(member, "progress_ns") : 0, now);
    }
    table_write_section(out, &table);
}

void status_write_roster(struct buf *out, const json_t *roster, bool with_failure, uint64_t now)
{
    if (with_failure && json_in_get(roster, "first_failure"))
        write_failure(out, json_in_get(roster, "first_failure"), now);

    size_t count = uint_at(roster, "expected"), here = 0;
    count = count < MAX_HOSTS ? count : MAX_HOSTS;
    AUTO_FREE char *marks = memset(xcalloc(count + 1, 1), mark_of("absent"), count);
    const json_t *members = json_in_get(roster, "members");
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        size_t rank = uint_at(member, "rank");
        if (rank >= count)
            continue;
        marks[rank] = mark_of(text_at(member, "state"));
        here += marks[rank] == mark_of("present") || marks[rank] == mark_of("finished");
    }

    buf_printf(out, "Roster: %zu of %zu here", here, count);
    if (uint_at(roster, "attempt"))
        buf_printf(out, ", attempt %" PRIu64, uint_at(roster, "attempt"));
    buf_putc(out, '\n');
    if (json_is_false(json_in_get(roster, "chief_reachable"))) {
        buf_puts(out, "The chief is out of reach, so this may be out of date:\n");
        buf_add_quoted(out, text_at(roster, "chief_error"), FAILURE_LINES);
    }
    write_legend(out, marks);
    size_t slowest = json_in_get(roster, "slowest_rank") ? uint_at(roster, "slowest_rank") : count;
    if (slowest < count && marks[slowest] == mark_of("present")) {
        marks[slowest] = SLOWEST_MARK;
        buf_printf(out, "  %c slowest: rank %zu\n", SLOWEST_MARK, slowest);
    }
    buf_putc(out, '\n');
    write_grid(out, marks, count);
    buf_putc(out, '\n');
    write_members(out, roster, now);
}
