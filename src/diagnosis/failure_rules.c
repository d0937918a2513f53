/* The rules that put a name to a failure. docs/diagnosis.md gives them in prose. */
#include <inttypes.h>

#include "base/clock.h"
#include "failure.h"
#include "wording.h"

/* Two errors this close may have happened in either order. */
#define SAME_MOMENT (250 * MILLISECOND)

enum { NEAR_LIMIT_PERCENT = 90 };

typedef struct candidate rule(const struct failure_facts *facts);

static struct subjects those(const struct failure_facts *facts, enum standing standing, Kind kind)
{
    return subjects_standing(facts->subjects, standing, kind);
}

static struct subjects all(const struct failure_facts *facts, enum standing standing)
{
    return those(facts, standing, KIND(KIND_UNSPECIFIED));
}

/* Stopped from outside */

static bool failed_before(struct subjects failures, const struct subject *stop,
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

static struct candidate stopped_from_outside(const struct failure_facts *facts)
{
    struct subjects told = all(facts, STANDING_EXTERNAL);
    struct subjects reasoned = subjects_standing(told, STANDING_EXTERNAL, KIND(PREEMPTED));
    if (!reasoned.count)
        reasoned = subjects_standing(told, STANDING_EXTERNAL, KIND(TIME_LIMIT));
    if (!told.count || failed_before(all(facts, STANDING_FATAL), told.first, !reasoned.count) ||
        failed_before(all(facts, STANDING_VICTIM), told.first, false))
        return (struct candidate){0};

    told.first = reasoned.count ? reasoned.first : told.first;
    struct candidate stop = {group_of(told, told.first->kind), told, NULL};
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, stop.group);
    candidate_add_evidence(stop, "%s had been told to stop before any rank failed.",
                           buf_text(&who));
    /* It is nobody's fault. */
    group_name_no_rank(stop.group);
    SET_IF(stop.group, member, false, 0);
    SET_TEXT(stop.group, host, NULL);
    SET_TEXT(stop.group, node, NULL);
    return stop;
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

static bool has_own_error(const struct subject *subject)
{
    return subject->standing <= STANDING_ERRING;
}

bool subject_has_same_error(const struct subject *subject, const struct subject *other)
{
    if (!has_own_error(subject) || subject->kind != other->kind)
        return false;
    if (other->kind == KIND(EXCEPTION))
        return lines_are_alike(subject->line, other->line);
    /* Without words, only being at the same moment makes two ends alike. */
    bool has_no_words = other->kind == KIND(UNKNOWN) || other->kind == KIND(KILLED) ||
                        other->kind == KIND(VANISHED);
    return !has_no_words || !subject_precedes(other, subject, 2 * SAME_MOMENT);
}

static void describe_memory(struct candidate *cause)
{
    const Evidence *member = cause->who.first->member;
    Kind kind = cause->group->kind;
    if (member->oom_kills && kind == KIND(HOST_OUT_OF_MEMORY))
        candidate_add_evidence(*cause, "The kernel counted an out-of-memory kill in its cgroup.");
    uint64_t percent = member->memory_limit_bytes >= 100
                           ? member->memory_bytes / (member->memory_limit_bytes / 100)
                           : 0;
    if (percent < NEAR_LIMIT_PERCENT || (kind != KIND(VANISHED) && kind != KIND(KILLED)))
        return;
    cause->remark =
        arena_printf(cause->who.arena, "it was at %" PRIu64 "%% of its memory limit", percent);
    candidate_add_evidence(
        *cause, "It was last seen at %" PRIu64 "%% of its cgroup's limit of %" PRIu64 " MiB.",
        percent, member->memory_limit_bytes >> 20);
}

static struct candidate best_error_of(const struct failure_facts *facts, struct subjects erring)
{
    const struct subject *best = erring.first;
    for (size_t i = 0; i < erring.count; i++)
        best = outranks(erring.items[i], best) ? erring.items[i] : best;
    if (!best)
        return (struct candidate){0};
    struct subjects alike = subjects_like(facts->subjects, subject_has_same_error, best);
    alike.first = best;
    struct candidate cause = candidate_of(alike, best->kind, NULL);

    size_t other_errors = subjects_count(facts->subjects, has_own_error) - alike.count;
    if (alike.count > 1 && best->line)
        candidate_add_evidence(cause,
                               "%zu processes have the same error, which points at the code or its "
                               "input and at no one rank.",
                               alike.count);
    else if (alike.count > 1)
        candidate_add_evidence(cause,
                               "%zu processes ended in the same way at about the same time, so no "
                               "one of them can be singled out.",
                               alike.count);
    if (other_errors)
        candidate_add_evidence(
            cause, "%zu more failed by themselves, but later or with less to show.", other_errors);
    else if (facts->subjects.count > alike.count)
        candidate_add_evidence(cause, "No other rank has an error of its own.");
    if (best->standing == STANDING_ERRING)
        candidate_add_evidence(cause, "It printed this error and then nothing else, but had not "
                                      "exited when the others failed.");
    if (best->kind == KIND(UNKNOWN))
        candidate_add_evidence(cause, "No error that rollcall knows was seen in its output.");
    describe_memory(&cause);
    return cause;
}

static struct candidate ended_of_own_error(const struct failure_facts *facts)
{
    return best_error_of(facts, all(facts, STANDING_FATAL));
}

static struct candidate stuck_after_own_error(const struct failure_facts *facts)
{
    return best_error_of(facts, all(facts, STANDING_ERRING));
}

/* An earlier verdict */

static struct candidate repeat(const Group *group, struct subjects who)
{
    struct candidate cause = {arena_alloc(who.arena, sizeof *group), who, NULL};
    *cause.group = *group;
    return cause;
}

static struct subjects members_of(const Group *group, struct subjects subjects)
{
    bool *is_in = subjects_new_flags(subjects);
    for (size_t i = 0; i < subjects.count; i++) {
        const struct subject *subject = subjects.items[i];
        /* Every world has ranks of the same numbers. */
        is_in[subject->number] =
            (!HAS(group, member) || subject->member->member == group->member) &&
            (ranges_have(TEXT_OR_NULL(group, ranks), subject->rank) ||
             (HAS(group, pid) && subject->pid == group->pid));
    }
    return subjects_flagged(subjects, is_in);
}

/* A stall ends in timeouts, or in our stopping the job, and neither says more than it did. */
static struct candidate stalled_before(const struct failure_facts *facts)
{
    const Diagnosis *stall = facts->inquiry->stall;
    if (!stall || !stall->cause)
        return (struct candidate){0};
    struct candidate cause = repeat(stall->cause, members_of(stall->cause, facts->subjects));
    candidate_add_evidence(cause, "That was seen while the job was stalled, before it failed.");
    return cause;
}

/* A cause that restarts quickly is back before its victims have noticed that it went. */
static struct candidate ended_earlier_attempt(const struct failure_facts *facts)
{
    const struct subject *victim = all(facts, STANDING_VICTIM).first;
    const Diagnosis *previous = facts->inquiry->previous;
    if (!victim || !victim->member->is_survivor || !previous || !previous->cause ||
        previous->state != DIAGNOSIS_STATE(FAILED))
        return (struct candidate){0};
    struct candidate cause =
        repeat(previous->cause, (struct subjects){.arena = facts->subjects.arena});
    candidate_add_evidence(cause,
                           "That ended attempt %" PRIu64
                           ". The ranks that have failed now had been running since before it.",
                           previous->attempt);
    return cause;
}

/* Every error is a victim's, so the cause is whoever has none */

static struct candidate was_suspended(const struct failure_facts *facts)
{
    return candidate_of(those(facts, STANDING_SILENT, KIND(SUSPENDED)), KIND(SUSPENDED),
                        "Its process was in the stopped state while the others waited.");
}

static struct candidate never_came(const struct failure_facts *facts)
{
    return candidate_of(those(facts, STANDING_SILENT, KIND(NEVER_CAME)), KIND(NEVER_CAME),
                        "It had no command waiting or running while the others waited.");
}

/* NULL unless the first victim failed for want of a peer that had started. */
static const struct subject *first_to_miss_peer(const struct failure_facts *facts)
{
    const struct subject *victim = all(facts, STANDING_VICTIM).first;
    return victim && victim->kind != KIND(WAITING) ? victim : NULL;
}

static bool had_exited_before(const struct subject *subject, const struct subject *victim)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(EXITED_EARLY) &&
           !subject_precedes(victim, subject, 4 * SAME_MOMENT);
}

static struct candidate exited_early(const struct failure_facts *facts)
{
    const struct subject *victim = first_to_miss_peer(facts);
    /* It may have finished rightly, and a rank that we cannot see be the cause. */
    if (!victim || all(facts, STANDING_UNSEEN).count)
        return (struct candidate){0};
    return candidate_of(
        subjects_like(facts->subjects, had_exited_before, victim), KIND(EXITED_EARLY),
        "It exited without an error, and the others then failed for want of a peer.");
}

bool subject_is_unaccounted_for(const struct subject *subject)
{
    return subject->standing == STANDING_UNSEEN ||
           (subject->standing == STANDING_SILENT && subject->kind != KIND(EXITED_EARLY));
}

static struct candidate alone_has_no_error(const struct failure_facts *facts)
{
    struct subjects silent = subjects_where(facts->subjects, subject_is_unaccounted_for);
    if (!silent.count || !first_to_miss_peer(facts) || all(facts, STANDING_UNSEEN).count)
        return (struct candidate){0};
    const struct subject *subject = silent.items[0];
    const Evidence *member = subject->member;
    /* One launcher's log shows whom that launcher ended, and cannot clear the nodes that it lacks.
     */
    bool is_partial_log = facts->inquiry->member_count == 1 && HAS(member, source);
    bool is_one_member = member == silent.items[silent.count - 1]->member && HAS(member, member);
    if (is_partial_log || (silent.count > 1 && !is_one_member))
        return (struct candidate){0};

    bool had_peer_gone = member->status == EVIDENCE_STATUS(LOGGED) &&
                         !those(facts, STANDING_VICTIM, KIND(COLLECTIVE_TIMEOUT)).count;
    struct candidate cause = candidate_of(
        subjects_only(silent, subject), had_peer_gone ? KIND(VANISHED) : subject->kind,
        silent.count > 1
            ? "Every rank on the other nodes failed for want of a peer, and several "
              "on this one have no error."
            : "Every other rank failed for want of a peer, and this one has no error.");
    /* Only the node is known, so none of its ranks is named, as the cause or as a victim. */
    if (silent.count > 1)
        group_name_no_rank(cause.group);
    cause.who = silent;
    if (member->has_no_counts)
        candidate_add_evidence(
            cause, "No observer reported from it, so there are no counts and no stack.");
    if (HAS(member, source))
        candidate_add_evidence(cause, "Its log is %s.", member->source);
    return cause;
}

static bool has_survived_error(const struct subject *subject)
{
    return subject->survived;
}

static struct candidate alone_survived_error(const struct failure_facts *facts)
{
    struct subjects victims = all(facts, STANDING_VICTIM);
    struct subjects survivors = subjects_where(victims, has_survived_error);
    if (survivors.count != 1 || victims.count == 1 || !first_to_miss_peer(facts) ||
        subjects_count(facts->subjects, subject_is_unaccounted_for))
        return (struct candidate){0};
    struct subject *earlier = arena_alloc(victims.arena, sizeof *earlier);
    *earlier = *survivors.first;
    earlier->finding = earlier->survived;
    earlier->line = TEXT_OR_NULL(earlier->survived, line);
    earlier->time_ns = earlier->survived->time_ns;
    return candidate_of(subjects_only(victims, earlier), earlier->survived->kind,
                        "It went on after this error, but it alone had one, and nothing else "
                        "explains what followed.");
}

/* Their order */

static struct candidate first_to_fit(rule *const *rules, const struct failure_facts *facts)
{
    struct candidate cause = {0};
    while (*rules && !cause.group)
        cause = (*rules++)(facts);
    return cause;
}

static bool concerns(const struct subject *subject, const struct subject *party)
{
    return subject->standing == STANDING_FATAL || subject_may_share_world(subject, party);
}

struct subjects failure_narrow_to_world(const struct failure_facts *facts,
                                        const struct subject *party)
{
    return facts->inquiry->has_barrier || !party ? facts->subjects
                                                 : subjects_like(facts->subjects, concerns, party);
}

struct candidate failure_find_cause(const struct failure_facts *facts)
{
    static rule *const of_any_world[] = {stopped_from_outside, ended_of_own_error, stalled_before,
                                         NULL};
    static rule *const of_victims_world[] = {
        was_suspended, never_came,         ended_earlier_attempt, stuck_after_own_error,
        exited_early,  alone_has_no_error, alone_survived_error,  NULL};
    struct candidate cause = first_to_fit(of_any_world, facts);
    if (cause.group || facts->inquiry->stall)
        return cause;
    struct subjects world = failure_narrow_to_world(facts, all(facts, STANDING_VICTIM).first);
    return first_to_fit(of_victims_world, &(struct failure_facts){facts->inquiry, world});
}
