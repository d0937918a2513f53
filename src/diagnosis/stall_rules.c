/*
 * A rank that waits can look just like one that works, so the rules go by how many collectives each
 * has issued in each process group, and by stacks only where those say nothing.
 */
#include "stall_rules.h"

#include <inttypes.h>

#include "base/text.h"

static size_t end_of_group(const struct stall *s, size_t first)
{
    size_t end = first;
    while (end < s->position_count &&
           text_equal(s->positions[end].count->name, s->positions[first].count->name))
        end++;
    return end;
}

static bool is_marked(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->mark;
}

static struct selection take_marked(struct stall *s)
{
    struct selection marked = select_subjects(s->subjects, is_marked, NULL, s->arena);
    for (size_t i = 0; i < marked.count; i++)
        marked.items[i]->mark = NULL;
    return marked;
}

static Group *blame(struct stall *s, struct selection selection, Kind kind)
{
    const struct subject *first = selection.first;
    const Sample *sample = subject_sample(first);
    /* A `finally` may hang, or call a collective of its own. */
    bool may_follow_error = kind == KIND(HANG) || kind == KIND(MISMATCH);
    bool has_error = may_follow_error && first->standing == STANDING_ERRING;
    Group *group = group_of(selection, has_error ? first->kind : kind, s->arena);
    if (may_follow_error && !has_error && sample && HAS(sample, exception)) {
        group->kind = KIND(EXCEPTION);
        SET_TEXT(group, line, sample->exception);
        has_error = true;
    }
    if (has_error)
        group_add_evidence(group, s->arena, "It has neither exited nor gone on since this error.");
    if (sample && sample->n_stack) {
        group->stack = sample->stack;
        group->n_stack = sample->n_stack;
        s->remark = arena_printf(s->arena, "it is at %s", sample->stack[sample->n_stack - 1]);
    }
    if (first->process && first->process->still_since_ns)
        SET(group, time_ns, first->process->still_since_ns);
    return s->diagnosis->cause = group;
}

static size_t count_of(struct stall *s, subject_test *test)
{
    return select_subjects(s->subjects, test, NULL, s->arena).count;
}

/*
 * A rank can wait for a GPU in ways that leave no record: in a graph, or in a library's own kernel.
 * So one that shows no wait must be the only such rank, or be seen to do something else.
 */
static bool is_free_to_go_on(const struct stall *s, const struct subject *subject, size_t waiters)
{
    const Sample *sample = subject_sample(subject);
    bool is_only_one = waiters + 1 == s->watched.count + s->unwatched.count;
    return !subject_is_waiting(subject, NULL) && subject->standing != STANDING_VICTIM &&
           (!s->uses_gpu || sample->is_elsewhere || (is_only_one && !sample->may_be_waiting));
}

static bool blame_behind(struct stall *s)
{
    size_t waiters = count_of(s, subject_is_waiting);
    bool is_any_behind = false, uses_p2p = false;
    for (size_t first = 0, end; first < s->position_count && !s->hides_waits; first = end) {
        end = end_of_group(s, first);
        const GroupCount *lead = NULL;
        for (struct position *at = s->positions + first; at < s->positions + end; at++) {
            if (!lead && (!s->uses_gpu || subject_is_waiting(at->subject, NULL)))
                lead = at->count;
            if (!lead || at->count->count == lead->count ||
                !is_free_to_go_on(s, at->subject, waiters))
                continue;
            is_any_behind = true;
            at->subject->mark = arena_printf(
                s->arena,
                "It has issued %" PRIu64 " collectives in process group %.*s, where others have "
                "issued %" PRIu64 ", and it is waiting in none.",
                at->count->count, (int)strcspn(lead->name, "/"), lead->name, lead->count);
            uses_p2p |= subject_sample(at->subject)->uses_p2p;
        }
    }
    struct selection behind = select_subjects(s->subjects, is_marked, NULL, s->arena);
    const char *evidence = is_any_behind ? behind.first->mark : NULL;
    take_marked(s);
    /* A wait for a send leaves no record, so of several that are behind, some may be innocent. */
    if (!is_any_behind || (behind.count > 1 && uses_p2p))
        return false;
    group_add_evidence(blame(s, behind, KIND(HANG)), s->arena, "%s", evidence);
    return true;
}

static bool is_suspended(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->process && subject->process->is_suspended && !subject->process->gone_ns;
}

static bool blame_those(struct stall *s, subject_test *test, Kind kind, const char *evidence)
{
    struct selection those = select_subjects(s->subjects, test, NULL, s->arena);
    if (!those.count || those.count >= s->watched.count + s->unwatched.count)
        return false;
    group_add_evidence(blame(s, those, kind), s->arena, "%s", evidence);
    return true;
}

/* A waiter whose GPU's queue is full can hold the lock too. */
static bool blame_mute(struct stall *s)
{
    return !s->uses_gpu &&
           blame_those(s, subject_is_mute, KIND(HANG),
                       "Its observer has stopped reporting, so it is in a call that holds Python's "
                       "global interpreter lock, and its stack cannot be read.");
}

static bool is_gpu_stuck(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_sample(subject) && subject_sample(subject)->is_gpu_stuck;
}

static bool blame_stuck_gpu(struct stall *s)
{
    return count_of(s, is_gpu_stuck) == 1 && !s->unwatched.count &&
           count_of(s, subject_waits_in_a_group) == s->watched.count &&
           blame_those(s, is_gpu_stuck, KIND(HANG),
                       "Its GPU has not started the collective that it issued, while every other "
                       "rank's is inside one. So it is stuck in an earlier kernel.");
}

/* Where ranks differ and none are in the majority, only the remark is set. */
static bool blame_mismatch_in(struct stall *s, size_t first, size_t end)
{
    const struct position *at = s->positions, *usual = NULL;
    size_t most = 0, level = first;
    while (level < end && at[level].count->count == at[first].count->count)
        level++;
    for (size_t from = first, to = first; from < level; from = to) {
        while (to < level && text_equal(at[to].count->operation, at[from].count->operation))
            to++;
        usual = to - from > most ? &at[from] : usual;
        most = to - from > most ? to - from : most;
    }
    if (!usual || most == level - first || !*at[first].count->operation ||
        !usual->count->is_waiting)
        return false;
    const char *odd = NULL;
    for (size_t i = first; i < level; i++)
        if (!text_equal(at[i].count->operation, usual->count->operation))
            odd = at[i].subject->mark = at[i].count->operation;
    struct selection differing = take_marked(s);
    if (2 * most > level - first)
        group_add_evidence(blame(s, differing, KIND(MISMATCH)), s->arena,
                           "They differ in collective %" PRIu64 " of process group %.*s.",
                           usual->count->count, (int)strcspn(usual->count->name, "/"),
                           usual->count->name);
    s->remark = arena_printf(s->arena, "%s against %s", odd, usual->count->operation);
    return true;
}

static bool blame_mismatch(struct stall *s)
{
    for (size_t first = 0; first < s->position_count; first = end_of_group(s, first))
        if (blame_mismatch_in(s, first, end_of_group(s, first)))
            return true;
    return false;
}

static bool is_not_waiting(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_sample(subject) && !subject_is_waiting(subject, NULL);
}

/* A rank that has issued the collective in which the others wait has done its part. */
static bool waits_outside_groups(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_is_waiting(subject, NULL) && !subject_waits_in_a_group(subject, NULL);
}

static bool blame_by_stack(struct stall *s)
{
    struct selection apart = select_subjects(s->subjects, is_not_waiting, NULL, s->arena);
    bool is_any_in = false;
    for (size_t i = 0; i < apart.count; i++)
        is_any_in |= apart.items[i]->process->has_joined;
    if (!apart.count || apart.count == s->watched.count || s->unwatched.count)
        return false;
    /* As it is given no count of waiters, a rank with a GPU must be seen to do something else. */
    if (is_any_in && (apart.count > 1 || !is_free_to_go_on(s, apart.first, 0) ||
                      count_of(s, subject_is_mute) || !count_of(s, waits_outside_groups)))
        return false;
    group_add_evidence(blame(s, apart, KIND(HANG)), s->arena, "%s",
                       is_any_in ? "Every other rank is waiting for a peer."
                                 : "It is not in the process group, for which the others wait.");
    return true;
}

static bool stands_elsewhere(const struct subject *subject, const struct subject *like)
{
    const Sample *a = subject_sample(subject), *b = subject_sample(like);
    return subject_is_watched(subject, NULL) &&
           !(a && b && subject->process->is_idle && a->n_stack && b->n_stack && !a->is_elsewhere &&
             text_equal(a->stack[a->n_stack - 1], b->stack[b->n_stack - 1]));
}

/* A compiled JAX function leaves no frame, so its waiters are known only by standing together. */
struct selection stall_odd_one_out(struct stall *s)
{
    for (size_t i = 0; i < 2 && s->watched.count > 2 && !s->position_count; i++) {
        struct selection odd =
            select_subjects(s->subjects, stands_elsewhere, s->watched.items[i], s->arena);
        if (odd.count == 1 && !s->unwatched.count && s->watched.items[i]->process->has_joined &&
            is_not_waiting(odd.first, NULL) &&
            (subject_sample(odd.first)->is_elsewhere || !odd.first->process->is_idle))
            return odd;
    }
    return (struct selection){0};
}

static bool has_finished(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(EXITED_EARLY);
}

static bool blame_finished(struct stall *s)
{
    struct selection gone = select_subjects(s->subjects, has_finished, NULL, s->arena);
    if (gone.count)
        group_add_evidence(blame(s, gone, KIND(EXITED_EARLY)), s->arena,
                           "Every rank that is left is waiting for a peer.");
    return gone.count;
}

static bool is_awaited(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(NEVER_CAME);
}

static bool blame_missing(struct stall *s)
{
    if (count_of(s, subject_is_waiting) < s->watched.count)
        return false;
    return blame_those(s, is_awaited, KIND(NEVER_CAME),
                       "It has not checked in, and the others wait for their world to form.") ||
           (!s->unwatched.count && blame_finished(s));
}

void stall_find_cause(struct stall *s)
{
    if (blame_behind(s) ||
        blame_those(s, is_suspended, KIND(SUSPENDED), "Its process is in the stopped state.") ||
        blame_mute(s) || blame_stuck_gpu(s) || blame_mismatch(s) || blame_by_stack(s) ||
        blame_missing(s))
        return;
    struct selection odd = stall_odd_one_out(s);
    if (odd.count)
        group_add_evidence(blame(s, odd, KIND(HANG)), s->arena,
                           "Every other rank stands still at one and the same line.");
}
