/* The counts of collectives that PyTorch's watchdog for NCCL prints when one times out. */
#include <stdio.h>

#include "base/text.h"
#include "internal.h"

#define TIMEOUT "] Watchdog caught collective operation timeout: Work"

/* "[PG ID 2 PG GUID 9(TP) Rank 0]" or "[PG 2 Rank 0]". */
static bool names_subgroup(const char *text)
{
    const char *group = skip_past(text, "[PG ");
    int number = 0;
    skip_number(skip_word(group, "ID ") ? skip_word(group, "ID ") : group, &number);
    return number && !strstr(text, "(default_pg)");
}

int watchdog_rank(const char *text)
{
    return strstr(text, TIMEOUT) && !names_subgroup(text) ? number_after(text, "[Rank") : NO_NUMBER;
}

static void read_timeout(struct writer *writer, const struct line *line)
{
    struct collective *last = &writer->collective;
    int count = number_after(line->text, "SeqNum="), rank = number_after(line->text, "[Rank");
    const char *operation = skip_past(line->text, "OpType=");
    if (count == NO_NUMBER || !operation)
        return;
    /* A process announces each timeout once, so a second is from that rank of another group. */
    bool is_announcement =
        skip_word(line->text, "[Rank") && strchr(line->text, ']') == strstr(line->text, TIMEOUT);
    last->is_in_subgroup |= rank != writer->id.rank && writer->id.rank != NO_NUMBER;
    if (*last->operation) {
        last->is_in_subgroup |= is_announcement && count == last->count;
        return;
    }
    last->is_known = last->is_waiting = true;
    last->count = count;
    snprintf(last->operation, sizeof last->operation, "%.*s",
             (int)strspn(operation, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"), operation);
    text_to_lower(last->operation);
}

/* Every rank that hears of a timeout prints its counts of the default group. */
static void read_dump_signal(struct collective *last, const char *counts)
{
    int enqueued = 0, completed = 0;
    if (!read_status(skip_past(counts, "work:"), &enqueued) ||
        !read_status(skip_past(skip_past(counts, "last completed"), "work:"), &completed))
        return;
    if (*last->operation) {
        last->is_in_subgroup |= enqueued < last->count || enqueued == completed;
        return;
    }
    last->is_known = true;
    last->count = enqueued < 0 ? 0 : enqueued;
    last->is_waiting = enqueued > completed;
}

void watchdog_read(struct writer *writer, const struct line *line)
{
    const char *counts = strstr(line->text, "Last enqueued ");
    writer->collective.is_in_subgroup |= names_subgroup(line->text);
    if (strstr(line->text, TIMEOUT))
        read_timeout(writer, line);
    else if (counts)
        read_dump_signal(&writer->collective, counts);
}

GroupCount *watchdog_count(const struct writer *writer, struct arena *arena)
{
    const struct collective *last = &writer->collective;
    if (!last->is_known)
        return NULL;
    GroupCount *count = message_new(OUR_TYPE(group_count), arena);
    count->name = last->is_in_subgroup ? "" : "0";
    count->count = (uint64_t)last->count;
    count->is_waiting = last->is_waiting;
    count->operation = arena_strdup(arena, last->operation);
    return count;
}
