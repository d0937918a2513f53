/*
 * A rank that waits can look just like one that works, so the rules go by how many collectives each
 * has issued in each process group, and by stacks only where those say nothing.
 */
#include "stall_rules.h"

#include <inttypes.h>

#include "base/text.h"
#include "hardware.h"

typedef struct candidate rule(const struct stall_facts *facts);

enum { MOST_PLACES = 4 };

static const char *place_of(const struct subject *subject)
{
    const Sample *sample = subject_sample(subject);
    return sample && sample->n_stack ? sample->stack[sample->n_stack - 1] : NULL;
}

static bool stand_together(struct subjects who)
{
    for (size_t i = 0; i < who.count && place_of(who.first); i++)
        if (place_of(who.items[i]) && !text_equal(place_of(who.items[i]), place_of(who.first)))
            return false;
    return true;
}

static void add_places(struct candidate cause)
{
    cause.group->n_stack = 0;
    for (size_t i = 0; i < cause.who.count && i < MOST_PLACES; i++)
        if (place_of(cause.who.items[i]) && cause.who.items[i]->rank != NOT_KNOWN)
            candidate_add_evidence(cause, "Rank %ld stands at %s.", cause.who.items[i]->rank,
                                   place_of(cause.who.items[i]));
    candidate_add_evidence(cause, "One of them may only be waiting for another, as for a lock.");
}

/* A rank that has an error and stands still is stuck after that error, as in a `finally`. */
static struct candidate blame(struct subjects who, Kind kind, const char *evidence)
{
    if (!who.count)
        return NO_CANDIDATE;
    const Sample *sample = subject_sample(who.first);
    bool may_follow_error = kind == KIND(HANG) || kind == KIND(MISMATCH);
    bool has_error = may_follow_error && subject_has_own_error(who.first);
    struct candidate cause = candidate_of(who, has_error ? who.first->kind : kind, NULL);
    if (may_follow_error && !has_error && sample && HAS(sample, exception)) {
        cause.group->kind = KIND(EXCEPTION);
        SET_TEXT(cause.group, line, sample->exception);
        has_error = true;
    }
    if (has_error)
        candidate_add_evidence(cause, "It has neither exited nor gone on since this error.");
    if (!has_error && !stand_together(who))
        add_places(cause);
    else if (!cause.group->n_stack || !subject_raised_inside(who.first))
        candidate_add_place(&cause);
    if (who.first->process && who.first->process->still_since_ns)
        SET(cause.group, time_ns, who.first->process->still_since_ns);
    candidate_add_evidence(cause, "%s", evidence);
    return cause;
}

/* What holds of every rank singles out none. */
static struct candidate blame_some(const struct stall_facts *facts, subject_test *test, Kind kind,
                                   const char *evidence)
{
    struct subjects some = subjects_where(facts->world, test);
    return some.count < facts->watched.count + facts->unwatched.count ? blame(some, kind, evidence)
                                                                      : NO_CANDIDATE;
}

/*
 * A rank can wait for a GPU in ways that leave no record: in a graph, or in a library's own kernel.
 * So one that shows no wait must be the only such rank, or be seen to do something else.
 */
static bool is_free_to_go_on(const struct stall_facts *facts, const struct subject *subject,
                             size_t waiters)
{
    const Sample *sample = subject_sample(subject);
    bool is_only_one = waiters + 1 == facts->watched.count + facts->unwatched.count;
    return !subject_is_waiting(subject) && subject->standing != STANDING_VICTIM &&
           (!facts->uses_gpu || sample->is_elsewhere || (is_only_one && !sample->may_be_waiting));
}

/* A processor runs ahead of its GPU, so there only a rank that waits is held up by the others. */
static uint64_t lead_in(const struct stall_facts *facts, const struct process_group *group)
{
    uint64_t lead = facts->uses_gpu ? 0 : group->highest;
    for (const struct position *at = group->first; at && lead < group->highest; at = at->next)
        if (at->count->count > lead && subject_is_waiting(at->subject))
            lead = at->count->count;
    return lead;
}

static struct candidate is_behind(const struct stall_facts *facts)
{
    size_t waiters = subjects_count(facts->watched, subject_is_waiting);
    bool *flags = subjects_new_flags(facts->watched), uses_p2p = false;
    const struct position *first = NULL;
    uint64_t first_lead = 0;
    for (const struct process_group *group = facts->groups; group; group = group->next) {
        uint64_t lead = lead_in(facts, group);
        for (const struct position *at = group->first; at && lead > group->lowest; at = at->next) {
            if (at->count->count >= lead || !is_free_to_go_on(facts, at->subject, waiters))
                continue;
            flags[at->subject->number] = true;
            uses_p2p |= subject_sample(at->subject)->uses_p2p;
            if (!first || at->subject->number < first->subject->number) {
                first = at;
                first_lead = lead;
            }
        }
    }
    struct subjects behind = subjects_flagged(facts->watched, flags);
    /* A wait for a send leaves no record, so of several that are behind, some may be innocent. */
    if (!first || facts->hides_waits || (behind.count > 1 && uses_p2p))
        return NO_CANDIDATE;
    return blame(behind, KIND(HANG),
                 arena_printf(behind.arena,
                              "It has issued %" PRIu64 " collectives in process group %.*s, where "
                              "others have issued %" PRIu64 ", and it is waiting in none.",
                              first->count->count, GROUP_NAME(first->count), first_lead));
}

static bool is_stopped(const struct subject *subject)
{
    return subject->process && subject->process->is_suspended && !subject->process->gone_ns;
}

static struct candidate is_suspended(const struct stall_facts *facts)
{
    return blame_some(facts, is_stopped, KIND(SUSPENDED), "Its process is in the stopped state.");
}

/* A waiter whose GPU's queue is full can hold the lock too. */
static struct candidate holds_interpreter(const struct stall_facts *facts)
{
    if (facts->uses_gpu)
        return NO_CANDIDATE;
    return blame_some(facts, subject_is_mute, KIND(HANG),
                      "Its observer has stopped reporting, so it is in a call that holds Python's "
                      "global interpreter lock, and its stack cannot be read.");
}

static bool is_gpu_stuck(const struct subject *subject)
{
    return subject_sample(subject) && subject_sample(subject)->is_gpu_stuck;
}

static struct candidate has_stuck_gpu(const struct stall_facts *facts)
{
    if (subjects_count(facts->watched, is_gpu_stuck) != 1 || facts->unwatched.count ||
        subjects_count(facts->watched, subject_waits_in_a_group) < facts->watched.count)
        return NO_CANDIDATE;
    return blame_some(facts, is_gpu_stuck, KIND(HANG),
                      "Its GPU has not started the collective that it issued, while every other "
                      "rank's is inside one. So it is stuck in an earlier kernel.");
}

/* Boyer and Moore's vote among the ranks at the highest count. It finds any majority. */
static const GroupCount *likeliest_operation(const struct process_group *group)
{
    const GroupCount *leader = NULL;
    size_t margin = 0;
    for (const struct position *at = group->first; at; at = at->next) {
        if (at->count->count != group->highest)
            continue;
        leader = margin ? leader : at->count;
        margin = text_equal(at->count->operation, leader->operation) ? margin + 1 : margin - 1;
    }
    return leader;
}

/* Where ranks differ and none are in the majority, there is only a remark. */
static struct candidate differs_in(const struct stall_facts *facts,
                                   const struct process_group *group)
{
    const GroupCount *usual = likeliest_operation(group), *odd = NULL;
    bool *flags = NULL;
    size_t level = 0;
    for (const struct position *at = group->first; at && usual->is_waiting; at = at->next) {
        if (at->count->count != group->highest)
            continue;
        if (!*at->count->operation)
            return NO_CANDIDATE;
        level++;
        if (text_equal(at->count->operation, usual->operation))
            continue;
        flags = flags ? flags : subjects_new_flags(facts->watched);
        flags[at->subject->number] = true;
        odd = at->count;
    }
    if (!odd)
        return NO_CANDIDATE;
    struct subjects differing = subjects_flagged(facts->watched, flags);
    struct candidate cause = NO_CANDIDATE;
    if (2 * differing.count < level)
        cause = blame(differing, KIND(MISMATCH),
                      arena_printf(differing.arena,
                                   "They differ in collective %" PRIu64 " of process group %.*s.",
                                   usual->count, GROUP_NAME(usual)));
    cause.remark = arena_printf(differing.arena, "%s against %s", odd->operation, usual->operation);
    return cause;
}

static struct candidate called_another_collective(const struct stall_facts *facts)
{
    struct candidate cause = NO_CANDIDATE;
    for (const struct process_group *at = facts->groups; at && !cause.remark; at = at->next)
        cause = differs_in(facts, at);
    return cause;
}

/* A rank that has issued the collective in which the others wait has done its part. */
static bool waits_outside_groups(const struct subject *subject)
{
    return subject_is_waiting(subject) && !subject_waits_in_a_group(subject);
}

static struct candidate alone_does_not_wait(const struct stall_facts *facts)
{
    struct subjects others = subjects_where(facts->watched, subject_shows_no_wait);
    bool is_any_in = subjects_count(others, subject_has_joined);
    if (!others.count || others.count == facts->watched.count || facts->unwatched.count)
        return NO_CANDIDATE;
    /* As it is given no count of waiters, a rank with a GPU must be seen to do something else. */
    if (is_any_in && (others.count > 1 || !is_free_to_go_on(facts, others.first, 0) ||
                      subjects_count(facts->watched, subject_is_mute) ||
                      !subjects_count(facts->watched, waits_outside_groups)))
        return NO_CANDIDATE;
    return blame(others, KIND(HANG),
                 is_any_in ? "Every other rank is waiting for a peer."
                           : "It is not in the process group, for which the others wait.");
}

/* It has issued each collective in which the other waits, which is therefore about to end. */
static bool has_done_its_part(const struct subject *gone, const struct subject *waiter)
{
    const Sample *last = gone->process ? gone->process->sample : NULL,
                 *open = subject_sample(waiter);
    size_t waits = 0, issued = 0;
    for (size_t i = 0; last && !gone->process->uses_gpu && i < open->n_groups; i++) {
        const GroupCount *wait = open->groups[i];
        waits += wait->is_waiting != 0;
        for (size_t j = 0; j < last->n_groups; j++)
            issued += wait->is_waiting && text_equal(last->groups[j]->name, wait->name) &&
                      last->groups[j]->count >= wait->count;
    }
    return waits && issued == waits;
}

static struct candidate is_missing(const struct stall_facts *facts)
{
    if (subjects_count(facts->watched, subject_is_waiting) < facts->watched.count)
        return NO_CANDIDATE;
    if (facts->unwatched.count)
        return blame(subjects_standing(facts->world, STANDING_SILENT, KIND(NEVER_CAME)),
                     KIND(NEVER_CAME),
                     "It has not checked in, and the others wait for their world to form.");
    struct subjects gone = subjects_standing(facts->world, STANDING_SILENT, KIND(EXITED_EARLY));
    if (subject_sample(facts->watched.first))
        gone = subjects_without(gone, subjects_like(gone, has_done_its_part, facts->watched.first));
    return blame(gone, KIND(EXITED_EARLY), "Every rank that is left is waiting for a peer.");
}

static bool stands_elsewhere(const struct subject *subject, const struct subject *other)
{
    const Sample *a = subject_sample(subject), *b = subject_sample(other);
    return !(a && b && subject->process->is_idle && a->n_stack && b->n_stack && !a->is_elsewhere &&
             text_equal(a->stack[a->n_stack - 1], b->stack[b->n_stack - 1]));
}

/* A compiled JAX function leaves no frame, so its waiters are known only by standing together. */
struct subjects stall_odd_one_out(const struct stall_facts *facts)
{
    for (size_t i = 0; i < 2 && facts->watched.count > 2 && !facts->groups; i++) {
        const struct subject *waiter = facts->watched.items[i];
        struct subjects odd = subjects_like(facts->watched, stands_elsewhere, waiter);
        if (odd.count == 1 && !facts->unwatched.count && subject_has_joined(waiter) &&
            subject_shows_no_wait(odd.first) &&
            (subject_sample(odd.first)->is_elsewhere || !odd.first->process->is_idle))
            return odd;
    }
    return (struct subjects){0};
}

static struct candidate stands_apart(const struct stall_facts *facts)
{
    return blame(stall_odd_one_out(facts), KIND(HANG),
                 "Every other rank stands still at one and the same line.");
}

static struct candidate gpu_failed(const struct stall_facts *facts)
{
    return hardware_find_fault(facts->world, SEVERITY(FAILED),
                               facts->watched.first->process->still_since_ns);
}

static struct candidate link_failed(const struct stall_facts *facts)
{
    return hardware_find_fault(facts->world, SEVERITY(LINK),
                               facts->watched.first->process->still_since_ns);
}

static struct candidate has_silent_driver(const struct stall_facts *facts)
{
    return hardware_find_silent_driver(facts->world);
}

struct candidate stall_find_cause(const struct stall_facts *facts)
{
    static const struct {
        rule *find;
        bool proves;
    } rules[] = {
        {gpu_failed},
        {is_behind, .proves = true},
        {is_suspended, .proves = true},
        {holds_interpreter},
        {link_failed},
        {has_stuck_gpu, .proves = true},
        {called_another_collective, .proves = true},
        {has_silent_driver},
        {alone_does_not_wait},
        {is_missing},
        {stands_apart},
    };
    struct candidate cause = NO_CANDIDATE;
    for (size_t i = 0; i < COUNT_OF(rules) && !cause.group && !cause.remark; i++) {
        cause = rules[i].find(facts);
        bool may_hold_waiter =
            cause.group && cause.group->kind == KIND(HANG) && !stand_together(cause.who);
        cause.is_proven |= (rules[i].proves && !may_hold_waiter) ||
                           (cause.group && subject_raised_inside(cause.who.first));
    }
    return cause;
}
