/* One pass checks and counts a list. Only then does a second one spell out its names. */
#include "task/hostlist.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buf.h"
#include "base/limits.h"

#define SEPARATORS ", \t\r\n"

enum { MAX_NAME_LENGTH = 253, MAX_BRACKETS = 8, MAX_DIGITS = 18 };

struct range {
    uint64_t low, high;
    int width; /* the lower bound's, which sets the padding */
    int widest;
};

/* A bracket, with the plain text before it. `range` and `value` step through its numbers. */
struct bracket {
    const char *prefix, *open, *next_range;
    struct range range;
    uint64_t value;
};

/* One entry of a list. */
struct pattern {
    struct bracket brackets[MAX_BRACKETS];
    size_t bracket_count;
    const char *suffix, *end;
    uint64_t host_count;
};

/* The number of digits read, or 0. */
static int read_bound(const char **at, uint64_t *bound)
{
    int digits = 0;
    for (*bound = 0; isdigit((unsigned char)**at); ++*at) {
        if (++digits > MAX_DIGITS)
            return 0;
        *bound = *bound * 10 + (uint64_t)(**at - '0');
    }
    return digits;
}

/* Reads N or N-M, and stops at the comma or bracket that must follow. */
static bool read_range(const char **at, struct range *range)
{
    int high_width = range->width = read_bound(at, &range->low);
    range->high = range->low;
    if (**at == '-') {
        ++*at;
        high_width = read_bound(at, &range->high);
    }
    range->widest = high_width > range->width ? high_width : range->width;
    return range->width && high_width && (**at == ',' || **at == ']');
}

static bool fail_too_many(struct error *err)
{
    return fail(err, ERR_MALFORMED, "expected at most %d hosts", MAX_HOSTS);
}

/* Moves from an opening bracket to past its closing one. */
static bool measure_bracket(const char **at, uint64_t *count, size_t *widest, struct error *err)
{
    const char *open = *at;
    do {
        ++*at;
        struct range range;
        if (!read_range(at, &range))
            return fail(err, ERR_MALFORMED, "%s \"%.60s\"",
                        **at ? "expected numbers or ranges such as [01-04,08] in"
                             : "expected a closing bracket after",
                        open);
        if (range.high < range.low)
            return fail(err, ERR_MALFORMED, "expected a rising range, got %" PRIu64 "-%" PRIu64,
                        range.low, range.high);
        *count += range.high - range.low + 1;
        if (*count > MAX_HOSTS)
            return fail_too_many(err);
        if ((size_t)range.widest > *widest)
            *widest = (size_t)range.widest;
    } while (**at == ',');
    ++*at;
    return true;
}

static bool read_pattern(const char *text, struct pattern *pattern, struct error *err)
{
    *pattern = (struct pattern){.suffix = text, .host_count = 1};
    const char *at = text;
    size_t length = 0;
    while (*at && !strchr(SEPARATORS, *at)) {
        if (isalnum((unsigned char)*at) || strchr("-._", *at)) {
            at++;
            length++;
            continue;
        }
        if (*at != '[')
            return fail(err, ERR_MALFORMED, "expected a host name, got \"%.60s\"", text);
        if (pattern->bracket_count == MAX_BRACKETS)
            return fail(err, ERR_MALFORMED, "expected at most %d brackets in a name", MAX_BRACKETS);
        pattern->brackets[pattern->bracket_count++] =
            (struct bracket){.prefix = pattern->suffix, .open = at};

        uint64_t count = 0;
        size_t widest = 0;
        if (!measure_bracket(&at, &count, &widest, err))
            return false;
        pattern->host_count *= count;
        if (pattern->host_count > MAX_HOSTS)
            return fail_too_many(err);
        pattern->suffix = at;
        length += widest;
    }
    pattern->end = at;
    return length <= MAX_NAME_LENGTH ||
           fail(err, ERR_MALFORMED, "expected names of at most %d characters", MAX_NAME_LENGTH);
}

static void enter_range(struct bracket *bracket, const char *separator)
{
    bracket->next_range = separator + 1;
    read_range(&bracket->next_range, &bracket->range);
    bracket->value = bracket->range.low;
}

/* Steps to the next number. False if that meant starting over. */
static bool advance(struct bracket *bracket)
{
    if (bracket->value++ < bracket->range.high)
        return true;
    bool has_more = *bracket->next_range == ',';
    enter_range(bracket, has_more ? bracket->next_range : bracket->open);
    return has_more;
}

static void add_hosts(struct pattern *pattern, struct arena *arena, struct host_list *list)
{
    struct bracket *brackets = pattern->brackets;
    size_t count = pattern->bracket_count;
    for (size_t i = 0; i < count; i++)
        enter_range(&brackets[i], brackets[i].open);

    AUTO_BUF struct buf name = {0};
    for (uint64_t left = pattern->host_count; left; left--) {
        name.size = 0;
        for (size_t i = 0; i < count; i++) {
            buf_add(&name, brackets[i].prefix, (size_t)(brackets[i].open - brackets[i].prefix));
            buf_printf(&name, "%0*" PRIu64, brackets[i].range.width, brackets[i].value);
        }
        buf_add(&name, pattern->suffix, (size_t)(pattern->end - pattern->suffix));
        list->hosts[list->count++] = arena_strdup(arena, buf_text(&name));

        /* Slurm turns the last bracket fastest, and then the others from the left. */
        for (size_t i = 0; i < count; i++)
            if (advance(&brackets[i ? i - 1 : count - 1]))
                break;
    }
}

bool hostlist_expand(const char *text, struct arena *arena, struct host_list *list,
                     struct error *err)
{
    struct pattern pattern;
    uint64_t count = 0;
    for (const char *at = text; *(at += strspn(at, SEPARATORS)); at = pattern.end) {
        if (!read_pattern(at, &pattern, err))
            return false;
        count += pattern.host_count;
        if (count > MAX_HOSTS)
            return fail_too_many(err);
    }
    if (!count)
        return fail(err, ERR_MALFORMED, "expected at least one host");

    *list = (struct host_list){.hosts = arena_array(arena, count, sizeof *list->hosts)};
    for (const char *at = text; *(at += strspn(at, SEPARATORS)); at = pattern.end) {
        if (!read_pattern(at, &pattern, err))
            return false;
        add_hosts(&pattern, arena, list);
    }
    return true;
}
