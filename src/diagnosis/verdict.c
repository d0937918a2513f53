/* The rules, in the order in which they are tried. docs/diagnosis.md gives them in prose. */
#include "diagnosis/verdict.h"

#include <inttypes.h>

#include "base/clock.h"
#include "health.h"
#include "notes.h"
#include "wording.h"

/* Two errors this close may have happened in either order. */
#define SAME_MOMENT (250 * MILLISECOND)

enum { MOST_OTHER_GROUPS = 12, NEAR_LIMIT_PERCENT = 90 };

struct hearing {
    const struct inquiry *inquiry;
    struct subjects subjects;
    struct arena *arena;
    Diagnosis *diagnosis;
    const char *remark;          /* for the summary, where the cause has no line */
    const struct subject *party; /* one in whose world the trouble is, or NULL */
};

static bool stands_like(const struct subject *subject, const struct subject *like)
{
    return subject->standing == like->standing && (!like->kind || subject->kind == like->kind);
}

/* `kind` may be KIND_UNSPECIFIED, for any. */
static struct selection those(struct hearing *h, enum standing standing, Kind kind)
{
    return select_subjects(h->subjects, stands_like,
                           &(struct subject){.standing = standing, .kind = kind}, h->arena);
}

static struct selection all(struct hearing *h, enum standing standing)
{
    return those(h, standing, KIND(KIND_UNSPECIFIED));
}

static struct selection only(struct subject *subject, struct arena *arena)
{
    struct subject **items = arena_alloc(arena, sizeof *items);
    *items = subject;
    return (struct selection){items, 1, subject};
}

static Group *blame(struct hearing *h, struct selection selection, Kind kind)
{
    h->remark = TEXT_OR_NULL(selection.first->member, remark);
    h->party = selection.first;
    h->diagnosis->is_presumed = kind == KIND(VANISHED) && selection.first->member->is_presumed;
    return h->diagnosis->cause = group_of(selection, kind, h->arena);
}

/* Stopped from outside */

static bool failed_before(struct selection failures, const struct subject *stop,
                          bool wins_if_undated)
{
    for (size_t i = 0; i < failures.count; i++) {
        const struct subject *failure = failures.items[i];
        if (subject_precedes(failure, stop, 0) ||
            (wins_if_undated && !failure->time_ns && !subject_precedes(stop, failure, 0)))
            return true;
    }
    return false;
}

static bool blame_outside(struct hearing *h)
{
    struct selection told = all(h, STANDING_EXTERNAL);
    if (!told.count)
        return false;
    struct selection reasoned = those(h, STANDING_EXTERNAL, KIND(PREEMPTED));
    if (!reasoned.count)
        reasoned = those(h, STANDING_EXTERNAL, KIND(TIME_LIMIT));
    if (failed_before(all(h, STANDING_FATAL), told.first, !reasoned.count) ||
        failed_before(all(h, STANDING_VICTIM), told.first, false))
        return false;

    told.first = reasoned.count ? reasoned.first : told.first;
    Group *group = blame(h, told, told.first->kind);
    h->remark = NULL;
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, group);
    group_add_evidence(group, h->arena, "%s had been told to stop before any rank failed.",
                       buf_text(&who));
    /* It is nobody's fault. */
    SET_IF(group, rank, false, 0);
    SET_IF(group, local_rank, false, 0);
    SET_IF(group, member, false, 0);
    SET_IF(group, pid, false, 0);
    SET_TEXT(group, ranks, NULL);
    SET_TEXT(group, host, NULL);
    SET_TEXT(group, node, NULL);
    h->diagnosis->state = DIAGNOSIS_STATE(STOPPED);
    return true;
}

/* An error of a rank's own */

/* An exception may be a victim's in words that we do not know, and a bare exit may be anything. */
static int certainty_of(const struct subject *subject)
{
    return subject->kind == KIND(UNKNOWN) ? 0 : subject->kind == KIND(EXCEPTION) ? 1 : 2;
}

static bool outranks(const struct subject *a, const struct subject *b)
{
    bool is_either_bare = !certainty_of(a) || !certainty_of(b);
    if (certainty_of(a) != certainty_of(b) && is_either_bare)
        return certainty_of(a);
    if (subject_precedes(a, b, SAME_MOMENT) || subject_precedes(b, a, SAME_MOMENT))
        return subject_precedes(a, b, 0);
    return certainty_of(a) != certainty_of(b) ? certainty_of(a) > certainty_of(b)
                                              : subject_precedes(a, b, 0);
}

static bool has_same_error(const struct subject *subject, const struct subject *like)
{
    if (subject->standing > STANDING_ERRING || subject->kind != like->kind)
        return false;
    if (like->kind == KIND(EXCEPTION))
        return lines_are_alike(subject->line, like->line);
    /* Without words, only being at the same moment makes two ends alike. */
    bool has_no_words =
        like->kind == KIND(UNKNOWN) || like->kind == KIND(KILLED) || like->kind == KIND(VANISHED);
    return !has_no_words || !subject_precedes(like, subject, 2 * SAME_MOMENT);
}

static void describe_memory(struct hearing *h, Group *group, const Evidence *member)
{
    if (member->oom_kills && group->kind == KIND(HOST_OUT_OF_MEMORY))
        group_add_evidence(group, h->arena,
                           "The kernel counted an out-of-memory kill in its cgroup.");
    uint64_t percent = member->memory_limit_bytes >= 100
                           ? member->memory_bytes / (member->memory_limit_bytes / 100)
                           : 0;
    if (percent < NEAR_LIMIT_PERCENT ||
        (group->kind != KIND(VANISHED) && group->kind != KIND(KILLED)))
        return;
    h->remark = arena_printf(h->arena, "it was at %" PRIu64 "%% of its memory limit", percent);
    group_add_evidence(group, h->arena,
                       "It was last seen at %" PRIu64 "%% of its cgroup's limit of %" PRIu64
                       " MiB.",
                       percent, member->memory_limit_bytes >> 20);
}

static bool blame_own_error(struct hearing *h, enum standing standing)
{
    struct selection erring = all(h, standing);
    const struct subject *best = erring.first;
    for (size_t i = 0; i < erring.count; i++)
        best = outranks(erring.items[i], best) ? erring.items[i] : best;
    if (!best)
        return false;
    struct selection alike = select_subjects(h->subjects, has_same_error, best, h->arena);
    alike.first = best;
    Group *group = blame(h, alike, best->kind);

    size_t other_errors = all(h, STANDING_FATAL).count + all(h, STANDING_ERRING).count;
    if (alike.count > 1 && best->line)
        group_add_evidence(group, h->arena,
                           "%zu processes have the same error, which points at the code or its "
                           "input and at no one rank.",
                           alike.count);
    else if (alike.count > 1)
        group_add_evidence(group, h->arena,
                           "%zu processes ended in the same way at about the same time, so no one "
                           "of them can be singled out.",
                           alike.count);
    if (other_errors)
        group_add_evidence(group, h->arena,
                           "%zu more failed by themselves, but later or with less to show.",
                           other_errors);
    else if (h->subjects.count > alike.count)
        group_add_evidence(group, h->arena, "No other rank has an error of its own.");
    if (standing == STANDING_ERRING)
        group_add_evidence(group, h->arena,
                           "It printed this error and then nothing else, but had not exited when "
                           "the others failed.");
    if (best->kind == KIND(UNKNOWN))
        group_add_evidence(group, h->arena, "No error that rollcall knows was seen in its output.");
    describe_memory(h, group, best->member);
    return true;
}

/* Every error is a victim's, so the cause is whoever has none */

static bool blame_silent_kind(struct hearing *h, Kind kind, const char *evidence)
{
    struct selection silent = those(h, STANDING_SILENT, kind);
    if (silent.count)
        group_add_evidence(blame(h, silent, kind), h->arena, "%s", evidence);
    return silent.count;
}

static bool had_exited_before(const struct subject *subject, const struct subject *victim)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(EXITED_EARLY) &&
           !subject_precedes(victim, subject, 4 * SAME_MOMENT);
}

static bool blame_early_exit(struct hearing *h, const struct subject *first_victim)
{
    struct selection gone = select_subjects(h->subjects, had_exited_before, first_victim, h->arena);
    /* With ranks that we cannot see, it may have finished rightly, and one of those be the cause.
     */
    if (!gone.count || all(h, STANDING_UNSEEN).count || first_victim->kind == KIND(WAITING))
        return false;
    group_add_evidence(
        blame(h, gone, KIND(EXITED_EARLY)), h->arena,
        "It exited without an error, and the others then failed for want of a peer.");
    return true;
}

static bool is_unaccounted_for(const struct subject *subject, UNUSED const struct subject *like)
{
    return subject->standing == STANDING_UNSEEN ||
           (subject->standing == STANDING_SILENT && subject->kind != KIND(EXITED_EARLY));
}

/* One launcher's log shows whom that launcher ended, and cannot clear the nodes that it lacks. */
static bool is_partial_log(const struct hearing *h, const Evidence *member)
{
    return h->inquiry->member_count == 1 && HAS(member, source);
}

static bool blame_only_silent(struct hearing *h, struct selection silent)
{
    if (!silent.count || all(h, STANDING_UNSEEN).count || is_partial_log(h, silent.first->member))
        return false;
    for (size_t i = 1; i < silent.count; i++)
        if (silent.items[i]->member != silent.items[0]->member ||
            !HAS(silent.items[0]->member, member))
            return false;
    struct subject *subject = silent.items[0];
    if (silent.count > 1) {
        /* Only the node is known, so none of its ranks is named, as the cause or as a victim. */
        for (size_t i = 0; i < silent.count; i++)
            silent.items[i]->is_grouped = true;
        subject->rank = subject->local_rank = subject->pid = NOT_KNOWN;
    }
    bool had_peer_gone = subject->member->status == EVIDENCE_STATUS(LOGGED) &&
                         !those(h, STANDING_VICTIM, KIND(COLLECTIVE_TIMEOUT)).count;
    Group *group =
        blame(h, only(subject, h->arena), had_peer_gone ? KIND(VANISHED) : subject->kind);
    group_add_evidence(
        group, h->arena,
        silent.count > 1
            ? "Every rank on the other nodes failed for want of a peer, and several on this one "
              "have no error."
            : "Every other rank failed for want of a peer, and this one has no error.");
    if (subject->member->has_no_counts)
        group_add_evidence(group, h->arena,
                           "No observer reported from it, so there are no counts and no stack.");
    if (HAS(subject->member, source))
        group_add_evidence(group, h->arena, "Its log is %s.", subject->member->source);
    return true;
}

static bool has_survived_error(const struct subject *subject, UNUSED const struct subject *like)
{
    return subject->survived && subject->standing == STANDING_VICTIM;
}

static bool blame_survived_error(struct hearing *h)
{
    struct selection survivors = select_subjects(h->subjects, has_survived_error, NULL, h->arena);
    if (survivors.count != 1 || all(h, STANDING_VICTIM).count == 1)
        return false;
    struct subject *subject = survivors.items[0];
    subject->finding = subject->survived;
    subject->line = TEXT_OR_NULL(subject->survived, line);
    subject->time_ns = subject->survived->time_ns;
    group_add_evidence(blame(h, survivors, subject->survived->kind), h->arena,
                       "It went on after this error, but it alone had one, and nothing else "
                       "explains what followed.");
    return true;
}

/* A cause that restarts quickly is back before its victims have noticed that it went. */
static bool blame_earlier_attempt(struct hearing *h, const struct subject *first_victim)
{
    const Diagnosis *previous = h->inquiry->previous;
    if (!first_victim->member->is_survivor || !previous || !previous->cause ||
        previous->state != DIAGNOSIS_STATE(FAILED))
        return false;
    Group *group = h->diagnosis->cause = arena_alloc(h->arena, sizeof *group);
    *group = *previous->cause;
    group_add_evidence(group, h->arena,
                       "That ended attempt %" PRIu64
                       ". The ranks that have failed now had been running since before it.",
                       previous->attempt);
    return true;
}

/* A stall ends in timeouts, or in our stopping the job, and neither says more than it did. */
static bool blame_stall(struct hearing *h)
{
    const Diagnosis *stall = h->inquiry->stall;
    if (!stall || !stall->cause)
        return false;
    Group *group = h->diagnosis->cause = arena_alloc(h->arena, sizeof *group);
    *group = *stall->cause;
    group_add_evidence(group, h->arena,
                       "That was seen while the job was stalled, before it failed.");
    for (struct subject *subject = h->subjects.items;
         subject < h->subjects.items + h->subjects.count; subject++) {
        /* Every world has ranks of the same numbers. */
        if (HAS(group, member) && subject->member->member != group->member)
            continue;
        if (ranges_have(TEXT_OR_NULL(group, ranks), subject->rank) ||
            (HAS(group, pid) && subject->pid == group->pid)) {
            subject->is_grouped = true;
            h->party = subject;
        }
    }
    return true;
}

/* Tasks that no barrier or world ties together are neither each other's cause nor victims. */
static void dismiss_other_worlds(struct hearing *h)
{
    if (h->inquiry->has_barrier || !h->party)
        return;
    for (struct subject *subject = h->subjects.items;
         subject < h->subjects.items + h->subjects.count; subject++)
        subject->is_grouped |=
            subject->standing != STANDING_FATAL && !subjects_may_share_world(subject, h->party);
}

static void find_cause(struct hearing *h)
{
    if (blame_outside(h) || blame_own_error(h, STANDING_FATAL) || blame_stall(h) ||
        h->inquiry->stall)
        return;
    h->party = all(h, STANDING_VICTIM).first;
    dismiss_other_worlds(h);
    const struct subject *victim = all(h, STANDING_VICTIM).first;
    if (blame_silent_kind(h, KIND(SUSPENDED),
                          "Its process was in the stopped state while the others waited.") ||
        blame_silent_kind(h, KIND(NEVER_CAME),
                          "It had no command waiting or running while the others waited.") ||
        (victim && blame_earlier_attempt(h, victim)) || blame_own_error(h, STANDING_ERRING) ||
        !victim || victim->kind == KIND(WAITING) || blame_early_exit(h, victim))
        return;
    struct selection silent = select_subjects(h->subjects, is_unaccounted_for, NULL, h->arena);
    if (!blame_only_silent(h, silent) && !silent.count)
        blame_survived_error(h);
}

/* The rest of the document */

static void add_other(struct hearing *h, struct selection selection, Kind kind)
{
    Diagnosis *diagnosis = h->diagnosis;
    if (selection.count && diagnosis->n_others < MOST_OTHER_GROUPS)
        diagnosis->others[diagnosis->n_others++] = group_of(selection, kind, h->arena);
}

static bool was_left_waiting(const struct subject *subject, UNUSED const struct subject *like)
{
    bool is_guess = !subject->process && subject->member->n_findings && subject->rank == NOT_KNOWN;
    return subject->kind == KIND(WAITING) ||
           (subject->standing == STANDING_SILENT && subject->kind == KIND(HANG) && !is_guess &&
            subject->member->status != EVIDENCE_STATUS(LOGGED));
}

static bool was_left_in_world(const struct subject *subject, const struct subject *cause)
{
    return was_left_waiting(subject, NULL) &&
           (subject->member == cause->member || (subject->process && subject->process->has_joined));
}

static void group_others(struct hearing *h)
{
    Diagnosis *diagnosis = h->diagnosis;
    dismiss_other_worlds(h);
    diagnosis->others = arena_array(h->arena, MOST_OTHER_GROUPS, sizeof *diagnosis->others);
    struct selection lost = those(h, STANDING_VICTIM, KIND(PEER_LOST));
    struct selection late = those(h, STANDING_VICTIM, KIND(COLLECTIVE_TIMEOUT));
    add_other(h, late, KIND(COLLECTIVE_TIMEOUT));
    add_other(h, lost, KIND(PEER_LOST));
    if (diagnosis->state == DIAGNOSIS_STATE(STOPPED))
        return;
    /* Tasks that show no sign of needing each other may simply be going on with their work. */
    bool is_one_job = h->inquiry->has_barrier || !h->party || lost.count || late.count;
    subject_test *is_left = is_one_job ? was_left_waiting : was_left_in_world;
    /* With no cause named, a rank that has no error may be the cause, so it is called no victim. */
    add_other(h,
              diagnosis->cause ? select_subjects(h->subjects, is_left, h->party, h->arena)
                               : those(h, STANDING_VICTIM, KIND(WAITING)),
              KIND(WAITING));
    for (struct selection left;
         diagnosis->n_others < MOST_OTHER_GROUPS && (left = all(h, STANDING_FATAL)).count;)
        add_other(h, select_subjects(h->subjects, has_same_error, left.first, h->arena),
                  left.first->kind);
}

static void summarize_undecided(struct hearing *h, struct buf *out)
{
    const Diagnosis *diagnosis = h->diagnosis;
    buf_puts(out, "The job failed, and the evidence singles out no rank.");
    if (diagnosis->n_others) {
        const struct subject *first = NULL;
        for (size_t i = 0; i < h->subjects.count && !first; i++)
            first = h->subjects.items[i].standing == STANDING_VICTIM ? &h->subjects.items[i] : NULL;
        buf_putc(out, ' ');
        wording_add_sentence(out, diagnosis->others[0],
                             first ? TEXT_OR_NULL(first->member, remark) : NULL);
    }
    struct selection silent = select_subjects(h->subjects, is_unaccounted_for, NULL, h->arena);
    if (!silent.count || (!HAS(silent.first->member, member) && silent.first->rank == NOT_KNOWN))
        return;
    buf_putc(out, ' ');
    wording_add_who(out, group_of(silent, KIND(HANG), h->arena));
    buf_puts(out, " showed no error, so the cause may be there.");
}

static void explain_failure(struct hearing *h, struct buf *summary)
{
    Diagnosis *diagnosis = h->diagnosis;
    diagnosis->state = DIAGNOSIS_STATE(FAILED);
    diagnosis->is_final = h->inquiry->is_settled;
    find_cause(h);
    group_others(h);
    const Diagnosis *stall = h->inquiry->stall;
    if (!diagnosis->cause && stall) {
        buf_puts(summary, "The job stalled and then failed, and the evidence singles out no rank.");
        return;
    }
    if (!diagnosis->cause) {
        summarize_undecided(h, summary);
        return;
    }
    wording_add_sentence(summary, diagnosis->cause, h->remark);
    wording_add_victims(summary, diagnosis->others, diagnosis->n_others);
    if (stall && diagnosis->state == DIAGNOSIS_STATE(STOPPED))
        buf_printf(summary, " Before that: %s", stall->summary);
}

/* An error that was printed is no failure while the job goes on. */
static bool has_gone_wrong(struct hearing *h)
{
    for (size_t i = 0; i < h->subjects.count; i++) {
        const struct subject *subject = &h->subjects.items[i];
        const Evidence *member = subject->member;
        bool is_over =
            member->status == EVIDENCE_STATUS(ENDED) || member->status == EVIDENCE_STATUS(LOGGED);
        if (member_has_failed(member) || (is_over && subject->standing != STANDING_SILENT))
            return true;
    }
    return false;
}

Diagnosis *diagnose(const struct inquiry *inquiry, struct arena *arena)
{
    Diagnosis *diagnosis = message_new(OUR_TYPE(diagnosis), arena);
    SET_TEXT(diagnosis, job, inquiry->job);
    diagnosis->attempt = inquiry->attempt;
    struct hearing h = {inquiry, subjects_of(inquiry, arena), arena, diagnosis, NULL, NULL};
    notes_add_lasting(diagnosis, inquiry, h.subjects, arena);
    AUTO_BUF struct buf summary = {0};
    if (has_gone_wrong(&h))
        explain_failure(&h, &summary);
    else
        describe_health(inquiry, h.subjects, diagnosis, &summary, arena);
    diagnosis->summary = arena_strdup(arena, buf_text(&summary));
    return diagnosis;
}
