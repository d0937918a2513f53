#include "groups.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"

enum { MOST_RANGES = 64 };

static bool has_words(const struct subject *subject)
{
    return subject->finding && HAS(subject->finding, output);
}

struct selection select_subjects(struct subjects subjects, subject_test *test,
                                 const struct subject *like, struct arena *arena)
{
    struct selection chosen = {0};
    for (size_t i = 0; i < subjects.count; i++)
        chosen.count += !subjects.items[i].is_grouped && test(&subjects.items[i], like);
    chosen.items = arena_array(arena, chosen.count, sizeof *chosen.items);
    for (size_t i = 0, taken = 0; taken < chosen.count; i++) {
        struct subject *subject = &subjects.items[i];
        if (subject->is_grouped || !test(subject, like))
            continue;
        chosen.items[taken++] = subject;
        if (!chosen.first || subject_precedes(subject, chosen.first, 0))
            chosen.first = subject;
    }
    return chosen;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* NULL if any is not known. Sets *only to the number if all are the same. */
static char *ranges_of(long *numbers, size_t count, long *only, struct arena *arena)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    *only = numbers[0] == numbers[count - 1] ? numbers[0] : NOT_KNOWN;
    if (numbers[0] == NOT_KNOWN)
        return NULL;
    AUTO_BUF struct buf text = {0};
    size_t at = 0;
    for (size_t ranges = 0; at < count && ranges < MOST_RANGES; at++, ranges++) {
        long first = numbers[at];
        while (at + 1 < count && numbers[at + 1] <= numbers[at] + 1)
            at++;
        buf_printf(&text, "%s%ld", ranges ? "," : "", first);
        if (numbers[at] > first)
            buf_printf(&text, "-%ld", numbers[at]);
    }
    buf_puts(&text, at < count ? ",..." : "");
    return arena_strdup(arena, buf_text(&text));
}

static const char *host_of(const struct subject *subject)
{
    if (HAS(subject->member, host))
        return subject->member->host;
    return subject->finding ? TEXT_OR_NULL(subject->finding, host) : NULL;
}

static void name_places(Group *group, struct selection selection, struct arena *arena)
{
    AUTO_FREE long *ranks = xcalloc(selection.count, sizeof *ranks);
    AUTO_FREE long *members = xcalloc(selection.count, sizeof *members);
    const char *host = host_of(selection.first),
               *node = TEXT_OR_NULL(selection.first->member, node);
    for (size_t i = 0; i < selection.count; i++) {
        const struct subject *subject = selection.items[i];
        ranks[i] = subject->rank;
        members[i] = HAS(subject->member, member) ? (long)subject->member->member : NOT_KNOWN;
        host = text_equal(host, host_of(subject)) ? host : NULL;
        node = text_equal(node, TEXT_OR_NULL(subject->member, node)) ? node : NULL;
    }
    long rank, member;
    SET_TEXT(group, ranks, ranges_of(ranks, selection.count, &rank, arena));
    SET_TEXT(group, members, ranges_of(members, selection.count, &member, arena));
    SET_IF(group, rank, rank != NOT_KNOWN, rank == NOT_KNOWN ? 0 : (uint32_t)rank);
    SET_IF(group, member, member != NOT_KNOWN, member == NOT_KNOWN ? 0 : (uint32_t)member);
    SET_TEXT(group, host, host);
    SET_TEXT(group, node, node);
    if (selection.count > 1)
        return;
    if (selection.first->local_rank != NOT_KNOWN)
        SET(group, local_rank, (uint32_t)selection.first->local_rank);
    if (selection.first->pid != NOT_KNOWN)
        SET(group, pid, (uint32_t)selection.first->pid);
}

static void quote(Group *group, struct selection selection)
{
    const struct subject *speaker = selection.first;
    /* Only the first few to be heard keep their output. */
    for (size_t i = 0; i < selection.count && speaker->finding && !has_words(speaker); i++)
        speaker = has_words(selection.items[i]) ? selection.items[i] : speaker;
    SET_TEXT(group, line, selection.first->line);
    if (has_words(speaker))
        SET_TEXT(group, output, speaker->finding->output);
    else if (speaker->standing == STANDING_FATAL)
        SET_TEXT(group, output, TEXT_OR_NULL(speaker->member, last_output));
    if (speaker->finding) {
        group->stack = speaker->finding->stack;
        group->n_stack = speaker->finding->n_stack;
    } else if (speaker->standing == STANDING_SILENT && speaker->process &&
               speaker->process->sample) {
        group->stack = speaker->process->sample->stack;
        group->n_stack = speaker->process->sample->n_stack;
    }
}

Group *group_of(struct selection selection, Kind kind, struct arena *arena)
{
    const struct subject *first = selection.first;
    Group *group = message_new(OUR_TYPE(group), arena);
    group->kind = kind;
    group->role = kind_is_external(kind)  ? ROLE(EXTERNAL)
                  : kind_is_victims(kind) ? ROLE(VICTIM)
                                          : ROLE(CAUSE);
    group->count = (uint32_t)selection.count;
    SET_IF(group, time_ns, first->time_ns, first->time_ns);
    if (first->exit_code != NOT_KNOWN)
        SET(group, exit_code, (int32_t)first->exit_code);
    if (first->signal > 0)
        SET(group, signal, (int32_t)first->signal);
    name_places(group, selection, arena);
    quote(group, selection);
    for (size_t i = 0; i < selection.count; i++)
        selection.items[i]->is_grouped = true;
    return group;
}

bool ranges_have(const char *ranges, long number)
{
    for (const char *at = ranges; at && isdigit((unsigned char)*at);) {
        char *end;
        long first = strtol(at, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (number >= first && number <= last)
            return true;
        at = end + (*end == ',');
    }
    return false;
}

bool diagnosis_involves(const Diagnosis *diagnosis, long member)
{
    for (size_t i = 0; i < diagnosis->n_others; i++)
        if (ranges_have(TEXT_OR_NULL(diagnosis->others[i], members), member))
            return true;
    return diagnosis->cause && ranges_have(TEXT_OR_NULL(diagnosis->cause, members), member);
}

static const char *past_number(const char *text)
{
    while (isxdigit((unsigned char)*text) || *text == '.' || *text == 'x')
        text++;
    return text;
}

bool lines_are_alike(const char *a, const char *b)
{
    if (!a || !b)
        return a == b;
    while (*a && *b) {
        bool are_numbers = isdigit((unsigned char)*a) && isdigit((unsigned char)*b);
        if (!are_numbers && *a != *b)
            return false;
        a = are_numbers ? past_number(a) : a + 1;
        b = are_numbers ? past_number(b) : b + 1;
    }
    return *a == *b;
}

void group_add_evidence(Group *group, struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *sentence = xvasprintf(format, args);
    va_end(args);
    char **all = arena_array(arena, group->n_evidence + 1, sizeof *all);
    for (size_t i = 0; i < group->n_evidence; i++)
        all[i] = group->evidence[i];
    all[group->n_evidence++] = arena_strdup(arena, sentence);
    group->evidence = all;
}
