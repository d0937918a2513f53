#include "logged_counts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/table.h"
#include "base/text.h"

static const GroupCount *count_of(const struct subject *subject)
{
    return subject->standing == STANDING_VICTIM && subject->finding ? subject->finding->collective
                                                                    : NULL;
}

static bool has_timed_out(const struct subject *subject)
{
    return count_of(subject) && *count_of(subject)->operation;
}

/* Several logs may tell of the same rank. Those without a rank are left out. */
static struct subjects one_for_each_rank(struct subjects some, struct subjects all)
{
    bool *flags = subjects_new_flags(all);
    struct table seen = {0};
    for (size_t i = 0; i < some.count; i++) {
        const struct subject *subject = some.items[i];
        flags[subject->number] =
            subject->rank != NOT_KNOWN && !table_get(&seen, 0, (uint64_t)subject->rank);
        table_put(&seen, 0, (uint64_t)subject->rank, flags);
    }
    free(seen.slots);
    return subjects_flagged(all, flags);
}

/* Each group numbers its own collectives, and sends have numbers of their own. */
static bool is_in_another_collective(const struct subject *subject, const struct subject *other)
{
    const GroupCount *count = count_of(subject);
    return !*count->name || count->count != count_of(other)->count ||
           strstr("send recv coalesced", count->operation);
}

static bool has_same_operation(const struct subject *subject, const struct subject *other)
{
    return text_equal(count_of(subject)->operation, count_of(other)->operation);
}

static struct candidate differ_in_operation(struct subjects waiters)
{
    struct subjects many = subjects_like(waiters, has_same_operation, waiters.first);
    struct subjects few = subjects_without(waiters, many);
    if (!few.count)
        return NO_CANDIDATE;
    if (few.count > many.count) {
        many = subjects_like(waiters, has_same_operation, few.first);
        few = subjects_without(waiters, many);
    }
    struct candidate cause =
        candidate_of(few.count < many.count ? few : waiters, KIND(MISMATCH), NULL);
    cause.remark = arena_printf(few.arena, "%s against %s", count_of(few.first)->operation,
                                count_of(many.first)->operation);
    candidate_add_evidence(cause, "They timed out in collective %" PRIu64 ", with %s.",
                           count_of(few.first)->count, cause.remark);
    if (few.count < many.count)
        SET_TEXT(cause.group, line, NULL);
    else
        group_name_nobody(cause.group);
    return cause;
}

static bool never_enqueued(const struct subject *subject, const struct subject *waiter)
{
    const GroupCount *count = count_of(subject);
    return count && *count->name && !count->is_waiting && count->count < count_of(waiter)->count;
}

struct candidate logged_counts_find_cause(const struct failure_facts *facts)
{
    struct subjects all = facts->subjects, waiters = subjects_where(all, has_timed_out);
    if (!waiters.count || subjects_like(waiters, is_in_another_collective, waiters.first).count ||
        one_for_each_rank(waiters, all).count < waiters.count)
        return NO_CANDIDATE;
    struct candidate cause = differ_in_operation(waiters);
    if (cause.group)
        return cause;

    uint64_t number = count_of(waiters.first)->count;
    struct subjects behind = subjects_like(all, never_enqueued, waiters.first);
    struct subjects silent =
        one_for_each_rank(subjects_where(all, subject_is_unaccounted_for), all);
    if (behind.count && behind.count <= waiters.count) {
        cause = candidate_of(behind, KIND(HANG), NULL);
        SET_TEXT(cause.group, line, NULL);
        cause.remark =
            arena_printf(all.arena, "collective %" PRIu64 " was never issued there", number);
        candidate_add_evidence(cause,
                               "It had enqueued and completed %" PRIu64
                               " collectives when the others timed out in number %" PRIu64 ".",
                               count_of(behind.first)->count, number);
    } else if (!behind.count && silent.count == 1 && !silent.first->process) {
        cause = candidate_of(silent, KIND(HANG), NULL);
        candidate_add_evidence(
            cause, "Every other rank timed out in collective %" PRIu64 ", and this one did not.",
            number);
    }
    return cause;
}

static bool was_missed(const struct subject *subject)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(VANISHED) &&
           subject->member->findings && !subject->process && subject->rank != NOT_KNOWN;
}

struct candidate logged_heartbeats_find_cause(const struct failure_facts *facts)
{
    return candidate_of(
        one_for_each_rank(subjects_where(facts->subjects, was_missed), facts->subjects),
        KIND(VANISHED), "The job's coordinator said that its heartbeats had stopped.");
}
