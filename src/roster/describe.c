/* The roster in words. */
#include <stdlib.h>

#include "roster/roster.h"

enum { MOST_RANGES = 6, MOST_HOSTS = 6, MOST_PHRASES = 4 };

void failure_describe(struct buf *out, const struct failure *failure)
{
    buf_printf(out, "Rank %ld", failure->rank);
    if (failure->host)
        buf_printf(out, " (%s)", failure->host);
    if (failure->exit_status.signal)
        buf_printf(out, " was killed by signal %d (%s), exit code %d", failure->exit_status.signal,
                   strsignal(failure->exit_status.signal), failure->exit_status.exit_code);
    else if (failure->exit_status.exit_code != NO_CODE)
        buf_printf(out, " exited with code %d", failure->exit_status.exit_code);
    else
        buf_puts(out, " failed");
    if (failure->detail && *failure->detail)
        buf_printf(out, ":%c%s", strchr(failure->detail, '\n') ? '\n' : ' ', failure->detail);
    else
        buf_putc(out, '.');
}

static bool members_are_nodes(const struct roster *roster, const struct host_list *nodes)
{
    return nodes->hosts && nodes->count == roster->expected;
}

static const char *host_of(const struct roster *roster, size_t rank, const struct host_list *nodes)
{
    const char *host = roster->members[rank].host;
    return host || !members_are_nodes(roster, nodes) ? host : nodes->hosts[rank];
}

static void add_range(struct buf *out, const struct roster *roster, size_t first, size_t last,
                      const struct host_list *nodes)
{
    buf_printf(out, "%zu", first);
    if (last > first)
        buf_printf(out, "-%zu", last);
    const char *from = host_of(roster, first, nodes), *to = host_of(roster, last, nodes);
    if (from && to && strcmp(from, to) != 0)
        buf_printf(out, " (%s%s %s)", from, last == first + 1 ? "," : " to", to);
    else if (from && to)
        buf_printf(out, " (%s)", from);
}

/* The ranks that have one phrase. */
struct selection {
    const char *(*phrase_of)(const void *context, size_t rank);
    const void *context;
    const char *phrase;
};

static bool selects(const struct selection *selection, size_t rank)
{
    return selection->phrase_of(selection->context, rank) == selection->phrase;
}

static void add_ranks(struct buf *out, const struct roster *roster,
                      const struct selection *selection, size_t count,
                      const struct host_list *nodes)
{
    buf_puts(out, count == 1 ? "rank " : "ranks ");
    size_t named = 0;
    for (size_t rank = 0, ranges = 0;
         named < count && ranges < MOST_RANGES && rank < roster->expected; rank++) {
        if (!selects(selection, rank))
            continue;
        size_t first = rank;
        while (rank + 1 < roster->expected && selects(selection, rank + 1))
            rank++;
        buf_puts(out, ranges++ ? ", " : "");
        add_range(out, roster, first, rank, nodes);
        named += rank - first + 1;
    }
    if (named < count)
        buf_printf(out, " and %zu more", count - named);
    buf_printf(out, " %s", selection->phrase);
}

void roster_describe_by(struct buf *out, const struct roster *roster,
                        const char *(*phrase_of)(const void *context, size_t rank),
                        const void *context, const struct host_list *nodes)
{
    const char *phrases[MOST_PHRASES] = {0};
    size_t counts[MOST_PHRASES] = {0};
    for (size_t rank = 0; rank < roster->expected; rank++) {
        const char *phrase = phrase_of(context, rank);
        size_t i = 0;
        while (i < MOST_PHRASES && phrases[i] && phrases[i] != phrase)
            i++;
        if (phrase && i < MOST_PHRASES) {
            phrases[i] = phrase;
            counts[i]++;
        }
    }
    for (size_t i = 0; i < MOST_PHRASES && phrases[i]; i++) {
        buf_puts(out, i ? "; " : "");
        add_ranks(out, roster, &(struct selection){phrase_of, context, phrases[i]}, counts[i],
                  nodes);
    }
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Only the launcher knows a process rank's node, but a node with fewer than others shows. */
static void add_short_nodes(struct buf *out, const struct roster *roster,
                            const struct host_list *nodes)
{
    AUTO_FREE const char **sorted = xcalloc(nodes->count, sizeof *sorted);
    AUTO_FREE size_t *heard = xcalloc(nodes->count, sizeof *heard);
    memcpy(sorted, nodes->hosts, nodes->count * sizeof *sorted);
    qsort(sorted, nodes->count, sizeof *sorted, compare_hosts);
    size_t most = 1;
    for (size_t rank = 0; rank < roster->expected; rank++) {
        const char *host = roster->members[rank].host;
        const char **node =
            host ? bsearch(&host, sorted, nodes->count, sizeof *sorted, compare_hosts) : NULL;
        if (node && ++heard[node - sorted] > most)
            most = heard[node - sorted];
    }
    size_t short_count = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (heard[i] < most && short_count++ < MOST_HOSTS)
            buf_printf(out, "%s%zu from %s", short_count == 1 ? " (heard " : ", ", heard[i],
                       sorted[i]);
    if (short_count > MOST_HOSTS)
        buf_printf(out, ", and too few from %zu more hosts", short_count - MOST_HOSTS);
    buf_puts(out, short_count ? ")" : "");
}

static const char *const state_phrases[MEMBER_STATES] = {
    [MEMBER_ABSENT] = "not checked in",
    [MEMBER_PRESENT] = "still present",
    [MEMBER_FINISHED] = "finished",
    [MEMBER_FAILED] = "failed",
    [MEMBER_LEFT] = "left with no outcome reported",
    [MEMBER_LOST] = "lost",
};

static const char *state_phrase(const void *roster, size_t rank)
{
    return state_phrases[((const struct roster *)roster)->members[rank].state];
}

void roster_describe(struct buf *out, const struct roster *roster, unsigned states,
                     const struct host_list *nodes)
{
    const char *separator = "";
    for (enum member_state state = 0; state < MEMBER_STATES; state++) {
        if (!(states >> state & 1) || !roster->counts[state])
            continue;
        buf_puts(out, separator);
        separator = "; ";
        add_ranks(out, roster, &(struct selection){state_phrase, roster, state_phrases[state]},
                  roster->counts[state], nodes);
        if (state == MEMBER_ABSENT && nodes->hosts && !members_are_nodes(roster, nodes))
            add_short_nodes(out, roster, nodes);
    }
}

void roster_describe_missing(struct buf *out, const struct roster *roster,
                             const struct host_list *nodes)
{
    buf_printf(out, "%zu of %zu here; ", roster_count_here(roster), roster->expected);
    roster_describe(out, roster, ~(1U << MEMBER_PRESENT | 1U << MEMBER_FINISHED), nodes);
}
