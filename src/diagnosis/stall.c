/*
 * A rank that waits can look just like one that works, so the rules go by how many collectives each
 * has issued in each process group, and by stacks only where those say nothing.
 */
#include "stall.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "groups.h"
#include "wording.h"

/* One rank's count in one group. */
struct position {
    const GroupCount *count;
    struct subject *subject;
};

struct stall {
    struct subjects subjects;
    struct selection watched, unwatched;
    struct position *positions; /* by group, then the highest count first, then by operation */
    size_t position_count;
    Diagnosis *diagnosis;
    struct arena *arena;
    const char *remark;
};

bool subject_is_watched(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->member->status == EVIDENCE_STATUS(ALIVE) && subject->process &&
           subject->process->is_observed && !subject->process->gone_ns;
}

bool subject_is_unwatched(const struct subject *subject, UNUSED const struct subject *unused)
{
    if (subject->member->status != EVIDENCE_STATUS(ALIVE))
        return subject->member->status != EVIDENCE_STATUS(ENDED);
    return subject->process ? !subject->process->is_observed && !subject->process->gone_ns
                            : !subject->finding;
}

static const Sample *sample_of(const struct subject *subject)
{
    return subject_is_watched(subject, NULL) ? subject->process->sample : NULL;
}

static bool waits_in_a_group(const Sample *sample)
{
    for (size_t i = 0; i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting)
            return true;
    return false;
}

static bool is_waiting(const struct subject *subject, UNUSED const struct subject *unused)
{
    const Sample *sample = sample_of(subject);
    return sample && (sample->is_waiting || waits_in_a_group(sample));
}

/* The rules */

static int compare_positions(const void *left, const void *right)
{
    const GroupCount *a = ((const struct position *)left)->count,
                     *b = ((const struct position *)right)->count;
    int order = strcmp(a->name, b->name);
    if (!order)
        order = (a->count < b->count) - (a->count > b->count);
    return order ? order : strcmp(a->operation, b->operation);
}

static void list_positions(struct stall *s)
{
    size_t most = 0;
    for (size_t i = 0; i < s->watched.count; i++)
        most += sample_of(s->watched.items[i]) ? sample_of(s->watched.items[i])->n_groups : 0;
    s->positions = arena_array(s->arena, most, sizeof *s->positions);
    for (size_t i = 0; i < s->watched.count; i++) {
        const Sample *sample = sample_of(s->watched.items[i]);
        for (size_t j = 0; sample && j < sample->n_groups; j++)
            s->positions[s->position_count++] =
                (struct position){sample->groups[j], s->watched.items[i]};
    }
    if (most)
        qsort(s->positions, most, sizeof *s->positions, compare_positions);
}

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
    const Sample *sample = sample_of(first);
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

static bool blame_behind(struct stall *s)
{
    const GroupCount *lead = NULL;
    bool uses_p2p = false;
    for (size_t first = 0, end; first < s->position_count; first = end) {
        end = end_of_group(s, first);
        for (struct position *at = s->positions + first; at < s->positions + end; at++) {
            if (at->count->count == s->positions[first].count->count ||
                is_waiting(at->subject, NULL) || at->subject->standing == STANDING_VICTIM)
                continue;
            lead = s->positions[first].count;
            at->subject->mark = arena_printf(
                s->arena,
                "It has issued %" PRIu64 " collectives in process group %.*s, where others have "
                "issued %" PRIu64 ", and it is waiting in none.",
                at->count->count, (int)strcspn(lead->name, "/"), lead->name, lead->count);
            uses_p2p |= sample_of(at->subject)->uses_p2p;
        }
    }
    struct selection behind = select_subjects(s->subjects, is_marked, NULL, s->arena);
    const char *evidence = lead ? behind.first->mark : NULL;
    take_marked(s);
    /* A wait for a send leaves no record, so of several that are behind, some may be innocent. */
    if (!lead || (behind.count > 1 && uses_p2p))
        return false;
    group_add_evidence(blame(s, behind, KIND(HANG)), s->arena, "%s", evidence);
    return true;
}

static bool is_suspended(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->process && subject->process->is_suspended && !subject->process->gone_ns;
}

static bool is_mute(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_is_watched(subject, NULL) && subject->process->is_mute;
}

static bool blame_those(struct stall *s, subject_test *test, Kind kind, const char *evidence)
{
    struct selection those = select_subjects(s->subjects, test, NULL, s->arena);
    if (!those.count || those.count >= s->watched.count + s->unwatched.count)
        return false;
    group_add_evidence(blame(s, those, kind), s->arena, "%s", evidence);
    return true;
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
    return sample_of(subject) && !is_waiting(subject, NULL);
}

/* A rank that has issued the collective in which the others wait has done its part. */
static bool waits_outside_groups(const struct subject *subject, UNUSED const struct subject *unused)
{
    return is_waiting(subject, NULL) && !waits_in_a_group(sample_of(subject));
}

static bool blame_by_stack(struct stall *s)
{
    struct selection apart = select_subjects(s->subjects, is_not_waiting, NULL, s->arena);
    bool is_any_in = false;
    for (size_t i = 0; i < apart.count; i++)
        is_any_in |= apart.items[i]->process->has_joined;
    if (!apart.count || apart.count == s->watched.count || s->unwatched.count)
        return false;
    if (is_any_in && (apart.count > 1 || apart.first->standing == STANDING_VICTIM ||
                      !select_subjects(s->subjects, waits_outside_groups, NULL, s->arena).count))
        return false;
    group_add_evidence(blame(s, apart, KIND(HANG)), s->arena, "%s",
                       is_any_in ? "Every other rank's stack shows it waiting for a peer."
                                 : "It is not in the process group, for which the others wait.");
    return true;
}

static bool stands_elsewhere(const struct subject *subject, const struct subject *like)
{
    const Sample *a = sample_of(subject), *b = sample_of(like);
    return subject_is_watched(subject, NULL) &&
           !(a && b && subject->process->is_idle && a->n_stack && b->n_stack && !a->is_apart &&
             text_equal(a->stack[a->n_stack - 1], b->stack[b->n_stack - 1]));
}

/* A compiled JAX function leaves no frame, so its waiters are known only by standing together. */
static struct selection odd_one_out(struct stall *s)
{
    for (size_t i = 0; i < 2 && s->watched.count > 2 && !s->position_count; i++) {
        struct selection odd =
            select_subjects(s->subjects, stands_elsewhere, s->watched.items[i], s->arena);
        if (odd.count == 1 && !s->unwatched.count && s->watched.items[i]->process->has_joined &&
            is_not_waiting(odd.first, NULL) &&
            (sample_of(odd.first)->is_apart || !odd.first->process->is_idle))
            return odd;
    }
    return (struct selection){0};
}

static bool has_finished(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(EXITED_EARLY);
}

static void find_cause(struct stall *s)
{
    if (blame_behind(s) ||
        blame_those(s, is_suspended, KIND(SUSPENDED), "Its process is in the stopped state.") ||
        blame_those(s, is_mute, KIND(HANG),
                    "Its observer has stopped reporting, so it is in a call that holds Python's "
                    "global interpreter lock, and its stack cannot be read.") ||
        blame_mismatch(s) || blame_by_stack(s))
        return;
    struct selection odd = odd_one_out(s);
    struct selection gone = select_subjects(s->subjects, has_finished, NULL, s->arena);
    if (odd.count)
        group_add_evidence(blame(s, odd, KIND(HANG)), s->arena,
                           "Every other rank stands still at one and the same line.");
    else if (gone.count && !s->unwatched.count &&
             select_subjects(s->subjects, is_waiting, NULL, s->arena).count == s->watched.count)
        group_add_evidence(blame(s, gone, KIND(EXITED_EARLY)), s->arena,
                           "Every rank that is left is waiting for a peer.");
}

/* Whether there is a stall at all */

static bool has_stalled(struct stall *s)
{
    bool are_all_idle = !s->unwatched.count, has_waiter = false, has_mute = false;
    for (size_t i = 0; i < s->watched.count; i++) {
        const struct subject *subject = s->watched.items[i];
        if (!subject->process->still_since_ns)
            return false;
        const Sample *sample = sample_of(subject);
        are_all_idle &= subject->process->is_idle && subject->process->has_joined;
        has_mute |= subject->process->is_mute;
        /* A stack that keeps changing passes through such frames without waiting there. */
        has_waiter |= sample && (waits_in_a_group(sample) ||
                                 (sample->is_waiting && subject->process->has_joined &&
                                  (subject->process->is_idle || s->watched.count > 1)));
    }
    if (!s->watched.count)
        return false;
    list_positions(s);
    bool has_issued_any = false;
    for (size_t i = 0; i < s->position_count; i++)
        has_issued_any |= s->positions[i].count->count > 0;
    return has_waiter || odd_one_out(s).count || (are_all_idle && has_issued_any && !has_mute);
}

static void add_waiters(struct stall *s)
{
    Diagnosis *diagnosis = s->diagnosis;
    struct selection waiters = select_subjects(s->subjects, subject_is_watched, NULL, s->arena);
    if (!waiters.count)
        return;
    Group *group = group_of(waiters, KIND(WAITING), s->arena);
    SET(group, time_ns, waiters.first->process->still_since_ns);
    diagnosis->others = arena_alloc(s->arena, sizeof *diagnosis->others);
    diagnosis->others[diagnosis->n_others++] = group;
}

static void summarize_undecided(struct stall *s, struct buf *summary)
{
    buf_puts(summary, "The job has stalled, and the evidence singles out no rank.");
    if (s->remark)
        buf_printf(summary, " Its ranks called different collectives: %s.", s->remark);
    if (s->unwatched.count) {
        buf_putc(summary, ' ');
        wording_add_who(summary, group_of(s->unwatched, KIND(HANG), s->arena));
        buf_puts(summary, " gave no counts, so the cause may be there.");
    }
}

bool find_stall(struct subjects subjects, Diagnosis *diagnosis, struct buf *summary,
                struct arena *arena)
{
    struct stall s = {.subjects = subjects,
                      .watched = select_subjects(subjects, subject_is_watched, NULL, arena),
                      .unwatched = select_subjects(subjects, subject_is_unwatched, NULL, arena),
                      .diagnosis = diagnosis,
                      .arena = arena};
    if (!has_stalled(&s))
        return false;
    diagnosis->state = DIAGNOSIS_STATE(STALLED);
    find_cause(&s);
    add_waiters(&s);
    if (!diagnosis->cause) {
        summarize_undecided(&s, summary);
        return true;
    }
    wording_add_sentence(summary, diagnosis->cause, s.remark);
    wording_add_victims(summary, diagnosis->others, diagnosis->n_others);
    return true;
}
