/* The rules that put a name to a failure. docs/diagnosis.md gives them in prose. */
#include <inttypes.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "failure.h"
#include "followers.h"
#include "hardware.h"
#include "logged_counts.h"
#include "own_errors.h"
#include "watched.h"
#include "wording.h"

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

static bool was_told_with(const struct subject *subject, const struct subject *first)
{
    return subject->standing == STANDING_EXTERNAL && !subject_precedes(first, subject, SECOND);
}

/* An eviction comes to one member, and a deadline to all at once. */
static void add_who_was_first(struct candidate stop, const struct subject *earliest,
                              struct subjects all)
{
    struct subjects first = subjects_like(all, was_told_with, earliest);
    if (!earliest->time_ns || !HAS(earliest->member, member) || all.count < 2)
        return;
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, group_of(first, earliest->kind));
    if (first.count == all.count)
        candidate_add_evidence(stop,
                               "All were told within a second, as at a deadline or a cancel.");
    else
        candidate_add_evidence(
            stop, "%s got the signal first, as when a pod is evicted or a node drained.",
            buf_text(&who));
}

static struct candidate stopped_from_outside(const struct failure_facts *facts)
{
    struct subjects told = all(facts, STANDING_EXTERNAL);
    struct subjects reasoned = subjects_standing(told, STANDING_EXTERNAL, KIND(PREEMPTED));
    if (!reasoned.count)
        reasoned = subjects_standing(told, STANDING_EXTERNAL, KIND(TIME_LIMIT));
    if (!told.count || failed_before(all(facts, STANDING_FATAL), told.first, !reasoned.count) ||
        failed_before(all(facts, STANDING_VICTIM), told.first, false))
        return NO_CANDIDATE;

    const struct subject *earliest = told.first;
    told.first = reasoned.count ? reasoned.first : told.first;
    struct candidate stop = {group_of(told, told.first->kind), told, .is_proven = true};
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, stop.group);
    candidate_add_evidence(stop, "%s had been told to stop before any rank failed.",
                           buf_text(&who));
    add_who_was_first(stop, earliest, facts->subjects);
    /* It is nobody's fault. */
    group_name_nobody(stop.group);
    return stop;
}

/* The hardware's word */

static uint64_t time_of_trouble(const struct failure_facts *facts)
{
    const struct subject *own = subjects_where(facts->subjects, subject_has_own_error).first;
    const struct subject *first = own ? own : all(facts, STANDING_VICTIM).first;
    return first ? first->time_ns : facts->inquiry->now;
}

static bool has_error_of_program(const struct subject *subject)
{
    return subject_has_own_word(subject) && !subject_may_have_gpu_error(subject);
}

/* An error that no GPU can cause is the cause, whatever became of a GPU meanwhile. */
static struct candidate gpu_failed(const struct failure_facts *facts)
{
    return subjects_count(facts->subjects, has_error_of_program)
               ? NO_CANDIDATE
               : hardware_find_fault(facts->subjects, SEVERITY(FAILED), time_of_trouble(facts));
}

static struct candidate link_failed(const struct failure_facts *facts)
{
    struct subjects erring = subjects_where(facts->subjects, subject_has_own_error);
    bool is_for_network =
        !erring.count || (erring.first->line && !has_error_of_program(erring.first) &&
                          erring.first->kind != KIND(CRASH));
    return is_for_network && !facts->inquiry->stall
               ? hardware_find_fault(facts->subjects, SEVERITY(LINK), time_of_trouble(facts))
               : NO_CANDIDATE;
}

/* An earlier verdict */

static struct candidate repeat(const Diagnosis *earlier, struct subjects who)
{
    struct candidate cause = {arena_alloc(who.arena, sizeof(Group)), who,
                              .is_proven = earlier->confidence == CONFIDENCE(PROVEN)};
    *cause.group = *earlier->cause;
    if (cause.group->kind == KIND(HANG) && cause.group->n_stack)
        cause.remark =
            arena_printf(who.arena, "it was at %s", cause.group->stack[cause.group->n_stack - 1]);
    return cause;
}

/* A stall ends in timeouts, or in our stopping the job, and neither says more than it did. */
static struct candidate stalled_before(const struct failure_facts *facts)
{
    const Diagnosis *stall = facts->inquiry->stall;
    if (!stall || !stall->cause)
        return NO_CANDIDATE;
    struct candidate cause = repeat(stall, subjects_in_group(facts->subjects, stall->cause));
    candidate_add_evidence(cause, "That was seen while the job was stalled, before it failed.");
    return cause;
}

static bool tells_why_it_stalled(const struct subject *subject)
{
    return subject->standing == STANDING_FATAL && subject->line && subject->signal <= 0;
}

/* Its launcher ends the cause once the others have given up, which is no news either. */
static struct candidate still_stalled(const struct failure_facts *facts)
{
    if (!stall_stands(facts->subjects, facts->inquiry->stall))
        return NO_CANDIDATE;
    struct candidate cause = stalled_before(facts);
    const struct subject *erring = subjects_where(cause.who, tells_why_it_stalled).first;
    bool is_news = cause.group && erring && subject_raised_inside(erring) &&
                   cause.group->kind != KIND(GPU_FAULT) && erring->kind != KIND(MISMATCH);
    return is_news ? blame_own_error(facts, erring) : cause;
}

/* A cause that restarts quickly is back before its victims have noticed that it went. */
static struct candidate ended_earlier_attempt(const struct failure_facts *facts)
{
    const struct subject *victim = all(facts, STANDING_VICTIM).first;
    const Diagnosis *previous = facts->inquiry->previous;
    if (!victim || !victim->member->is_survivor || !previous || !previous->cause ||
        previous->state != DIAGNOSIS_STATE(FAILED))
        return NO_CANDIDATE;
    struct candidate cause = repeat(previous, (struct subjects){.arena = facts->subjects.arena});
    candidate_add_evidence(cause,
                           "That ended attempt %" PRIu64
                           ". The ranks that have failed now had been running since before it.",
                           previous->attempt);
    return cause;
}

/* Every error is a victim's, so the cause is whoever has none */

static struct candidate was_suspended(const struct failure_facts *facts)
{
    struct candidate cause =
        candidate_of(those(facts, STANDING_SILENT, KIND(SUSPENDED)), KIND(SUSPENDED),
                     "Its process was in the stopped state while the others waited.");
    cause.is_proven = true;
    return cause;
}

static struct candidate never_came(const struct failure_facts *facts)
{
    struct candidate cause =
        candidate_of(those(facts, STANDING_SILENT, KIND(NEVER_CAME)), KIND(NEVER_CAME),
                     "It had no command waiting or running while the others waited.");
    /* With no barrier, it may be only its rollcall that never came. */
    cause.is_proven = facts->inquiry->has_barrier;
    return cause;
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

static bool is_silent_laggard(const struct subject *subject)
{
    if (subject->standing != STANDING_SILENT || !subject->behind_in)
        return false;
    const Process *process = subject->process;
    return process->exited_ns || (!sample_is_waiting(process->sample) &&
                                  (!process->uses_gpu || process->sample->is_elsewhere));
}

static bool may_hide_cause(const struct subject *subject)
{
    return subject_is_unaccounted_for(subject) && !(subject->process && subject->process->sample);
}

static struct candidate never_issued_collective(const struct failure_facts *facts)
{
    struct subjects behind = subjects_where(facts->subjects, is_silent_laggard);
    struct subjects gone = subjects_standing(behind, STANDING_SILENT, KIND(EXITED_EARLY));
    /* A rank that is merely at work is behind too, when the others fail for another reason. */
    if (!gone.count && (behind.count != 1 || subjects_count(facts->subjects, may_hide_cause) ||
                        !those(facts, STANDING_VICTIM, KIND(COLLECTIVE_TIMEOUT)).count))
        return NO_CANDIDATE;
    struct candidate cause = gone.count ? candidate_of(gone, KIND(EXITED_EARLY), NULL)
                                        : candidate_of(behind, KIND(HANG), NULL);
    candidate_add_lag(&cause);
    candidate_add_place(&cause);
    return cause;
}

static struct candidate exited_early(const struct failure_facts *facts)
{
    const struct subject *victim = first_to_miss_peer(facts);
    /* It may have finished rightly, and a rank that we cannot see be the cause. */
    if (!victim || all(facts, STANDING_UNSEEN).count)
        return NO_CANDIDATE;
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
        return NO_CANDIDATE;
    const struct subject *subject = silent.items[0];
    const Evidence *member = subject->member;
    /* One launcher's log shows whom it ended, and cannot clear the nodes that it lacks. */
    bool is_partial_log = facts->inquiry->member_count == 1 && HAS(member, source);
    bool is_one_member = member == silent.items[silent.count - 1]->member && HAS(member, member);
    if (is_partial_log ||
        (silent.count > 1 && (!is_one_member || facts->inquiry->member_count == 1)))
        return NO_CANDIDATE;

    bool has_gone = member->status == EVIDENCE_STATUS(LOGGED) ||
                    (subject->process && subject->process->gone_ns);
    bool had_peer_gone = has_gone && !those(facts, STANDING_VICTIM, KIND(COLLECTIVE_TIMEOUT)).count;
    struct candidate cause = candidate_of(
        subjects_only(silent, subject), had_peer_gone ? KIND(VANISHED) : subject->kind,
        silent.count > 1
            ? "Every rank on the other nodes failed for want of a peer, and several "
              "on this one have no error."
            : "Every other rank failed for want of a peer, and this one has no error.");
    /* Only the node is known, so none of its ranks is named, as the cause or as a victim. */
    if (silent.count > 1)
        group_name_no_rank(cause.group);
    else
        candidate_add_place(&cause);
    cause.who = silent;
    if (member->has_no_counts)
        candidate_add_evidence(
            cause, "No observer reported from it, so there are no counts and no stack.");
    if (HAS(member, source))
        candidate_add_evidence(cause, "Its log is %s.", member->source);
    return cause;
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
    static rule *const of_any_world[] = {stopped_from_outside,
                                         still_stalled,
                                         gpu_failed,
                                         link_failed,
                                         few_differ_from_many,
                                         ended_of_own_error,
                                         stalled_before,
                                         collectives_did_not_match,
                                         NULL};
    static rule *const of_victims_world[] = {was_suspended,
                                             never_came,
                                             ended_earlier_attempt,
                                             stuck_after_own_error,
                                             never_issued_collective,
                                             logged_counts_find_cause,
                                             logged_heartbeats_find_cause,
                                             exited_early,
                                             alone_has_no_error,
                                             NULL};
    struct candidate cause = first_to_fit(of_any_world, facts);
    if (cause.group || facts->inquiry->stall || all(facts, STANDING_FATAL).count)
        return cause;
    struct subjects world = failure_narrow_to_world(facts, all(facts, STANDING_VICTIM).first);
    return first_to_fit(of_victims_world, &(struct failure_facts){facts->inquiry, world});
}
