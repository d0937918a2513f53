#include "groups.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"
#include "wording.h"

enum { MOST_RANGES = 64 };

static bool has_words(const struct subject *subject)
{
    return subject->finding && HAS(subject->finding, output);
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

static void name_places(Group *group, struct subjects subjects)
{
    AUTO_FREE long *ranks = xcalloc(subjects.count, sizeof *ranks);
    AUTO_FREE long *members = xcalloc(subjects.count, sizeof *members);
    const char *host = host_of(subjects.first), *node = TEXT_OR_NULL(subjects.first->member, node);
    for (size_t i = 0; i < subjects.count; i++) {
        const struct subject *subject = subjects.items[i];
        ranks[i] = subject->rank;
        members[i] = HAS(subject->member, member) ? (long)subject->member->member : NOT_KNOWN;
        host = text_equal(host, host_of(subject)) ? host : NULL;
        node = text_equal(node, TEXT_OR_NULL(subject->member, node)) ? node : NULL;
    }
    long rank, member;
    SET_TEXT(group, ranks, ranges_of(ranks, subjects.count, &rank, subjects.arena));
    SET_TEXT(group, members, ranges_of(members, subjects.count, &member, subjects.arena));
    SET_IF(group, rank, rank != NOT_KNOWN, rank == NOT_KNOWN ? 0 : (uint32_t)rank);
    SET_IF(group, member, member != NOT_KNOWN, member == NOT_KNOWN ? 0 : (uint32_t)member);
    SET_TEXT(group, host, host);
    SET_TEXT(group, node, node);
    if (subjects.count > 1)
        return;
    if (subjects.first->local_rank != NOT_KNOWN)
        SET(group, local_rank, (uint32_t)subjects.first->local_rank);
    if (subjects.first->pid != NOT_KNOWN)
        SET(group, pid, (uint32_t)subjects.first->pid);
}

static void quote(Group *group, struct subjects subjects)
{
    const struct subject *speaker = subjects.first;
    /* Only the first few to be heard keep their output. */
    for (size_t i = 0; i < subjects.count && speaker->finding && !has_words(speaker); i++)
        speaker = has_words(subjects.items[i]) ? subjects.items[i] : speaker;
    SET_TEXT(group, line, subjects.first->line);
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

Group *group_of(struct subjects subjects, Kind kind)
{
    const struct subject *first = subjects.first;
    Group *group = message_new(OUR_TYPE(group), subjects.arena);
    group->kind = kind;
    group->role = kind_facts(kind)->role;
    group->count = (uint32_t)subjects.count;
    SET_IF(group, time_ns, first->time_ns, first->time_ns);
    if (first->exit_code != NOT_KNOWN)
        SET(group, exit_code, (int32_t)first->exit_code);
    if (first->signal > 0)
        SET(group, signal, (int32_t)first->signal);
    name_places(group, subjects);
    quote(group, subjects);
    return group;
}

void group_name_no_rank(Group *group)
{
    SET_IF(group, rank, false, 0);
    SET_IF(group, local_rank, false, 0);
    SET_IF(group, pid, false, 0);
    SET_TEXT(group, ranks, NULL);
}

void group_name_nobody(Group *group)
{
    group_name_no_rank(group);
    SET_IF(group, member, false, 0);
    SET_TEXT(group, host, NULL);
    SET_TEXT(group, node, NULL);
}

void group_state_only(Group *group, const char *line)
{
    SET_TEXT(group, line, line);
    SET_TEXT(group, output, NULL);
    SET_IF(group, exit_code, false, 0);
    SET_IF(group, signal, false, 0);
    group->n_stack = 0;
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

struct candidate candidate_of(struct subjects who, Kind kind, const char *evidence)
{
    if (!who.count)
        return NO_CANDIDATE;
    struct candidate candidate = {group_of(who, kind), who,
                                  TEXT_OR_NULL(who.first->member, remark)};
    if (evidence)
        candidate_add_evidence(candidate, "%s", evidence);
    return candidate;
}

void candidate_add_evidence(struct candidate candidate, const char *format, ...)
{
    Group *group = candidate.group;
    struct arena *arena = candidate.who.arena;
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

void candidate_add_place(struct candidate *candidate)
{
    const Process *process = candidate->who.first->process;
    const Sample *sample = process ? process->sample : NULL;
    if (!sample || !sample->n_stack)
        return;
    candidate->group->stack = sample->stack;
    candidate->group->n_stack = sample->n_stack;
    candidate->remark =
        arena_printf(candidate->who.arena, "it is at %s", sample->stack[sample->n_stack - 1]);
    if (HAS(sample, library_call))
        candidate_add_evidence(*candidate, "Within that call, it is at %s.", sample->library_call);
}

void candidate_adopt(struct candidate candidate, Diagnosis *diagnosis, struct buf *summary)
{
    diagnosis->cause = candidate.group;
    diagnosis->confidence = candidate.is_proven ? CONFIDENCE(PROVEN) : CONFIDENCE(LIKELY);
    wording_add_sentence(summary, candidate.group, candidate.remark);
    buf_puts(summary, candidate.is_proven ? "" : " That is probably the cause.");
}
