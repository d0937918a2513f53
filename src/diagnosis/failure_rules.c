/* The rules that put a name to a failure. docs/diagnosis.md gives them in prose. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "counts.h"
#include "diagnosis/evidence.h"
#include "failure.h"
#include "followers.h"
#include "hardware.h"
#include "logged_counts.h"
#include "watched.h"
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

/* An error of a rank's own */

/* How much its error shows by itself, from the least to the most. */
enum weight { BARE_EXIT, ONLY_PRINTED, BEHIND_OTHERS, OWN_WORD };

static enum weight weight_of(const struct subject *subject)
{
    /* An observer would have seen the exception, had that ended the process. */
    bool may_have_been_handled = subject->process && subject->process->is_observed &&
                                 !subject_raised_inside(subject) && subject->line &&
                                 subject->signal <= 0 && subject->finding->n_stack;
    if (subject->kind != KIND(UNKNOWN) && !may_have_been_handled)
        return OWN_WORD;
    return subject->behind_in ? BEHIND_OTHERS : may_have_been_handled ? ONLY_PRINTED : BARE_EXIT;
}

static bool outranks(const struct subject *a, const struct subject *b)
{
    if (weight_of(a) != weight_of(b))
        return weight_of(a) > weight_of(b);
    if (subject_precedes(a, b, SAME_MOMENT) || subject_precedes(b, a, SAME_MOMENT))
        return subject_precedes(a, b, 0);
    /* A plain exception may be a victim's, in words that we do not know. */
    if ((a->kind == KIND(EXCEPTION)) != (b->kind == KIND(EXCEPTION)))
        return b->kind == KIND(EXCEPTION);
    return !a->behind_in != !b->behind_in ? a->behind_in != NULL : subject_precedes(a, b, 0);
}

static uint32_t likeness_of(const struct subject *subject)
{
    return subject->finding && subject->finding->likeness ? subject->finding->likeness
                                                          : line_likeness(subject->line);
}

bool subject_has_same_error(const struct subject *subject, const struct subject *other)
{
    if (!subject_has_own_error(subject) || subject->kind != other->kind)
        return false;
    if (other->kind == KIND(EXCEPTION))
        return likeness_of(subject) == likeness_of(other);
    /* Without words, only being at the same moment makes two ends alike. */
    bool has_no_words = other->kind == KIND(UNKNOWN) || other->kind == KIND(KILLED) ||
                        other->kind == KIND(VANISHED);
    return !has_no_words || !subject_precedes(other, subject, 2 * SAME_MOMENT);
}

static void describe_memory(struct candidate *cause)
{
    const Evidence *member = cause->who.first->member;
    Kind kind = cause->group->kind;
    if (member->oom_kill_ns && kind == KIND(HOST_OUT_OF_MEMORY) && cause->group->signal == SIGKILL)
        candidate_add_evidence(
            *cause, "The kernel counted an out-of-memory kill in its cgroup as it ended.");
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

static void describe_lag(struct candidate *cause)
{
    const struct subject *subject = cause->who.first;
    if (!subject->behind_in)
        return;
    cause->is_proven = true;
    candidate_add_evidence(
        *cause,
        "It had issued %" PRIu64 " collectives in process group %.*s, and others "
        "were held up in number %" PRIu64 ".",
        subject->behind_in->count, GROUP_NAME(subject->behind_in), subject->count_of_others);
}

static const struct subject *best_of(struct subjects erring)
{
    const struct subject *best = erring.first;
    for (size_t i = 0; i < erring.count; i++)
        best = outranks(erring.items[i], best) ? erring.items[i] : best;
    return best;
}

static struct subjects sharing_error(const struct failure_facts *facts, const struct subject *best)
{
    struct subjects alike = subjects_like(facts->subjects, subject_has_same_error, best);
    alike.first = best;
    return alike;
}

static bool has_own_word(const struct subject *subject)
{
    return subject_has_own_error(subject) && weight_of(subject) == OWN_WORD;
}

/* A library that gives up on a peer aborts, so SIGABRT shows no more than an exit does. */
static bool is_kernels_word(const struct failure_facts *facts, const struct subject *subject)
{
    if (subject->kind == KIND(VANISHED))
        return !subject->member->is_presumed || all(facts, STANDING_VICTIM).count;
    return subject->signal > 0 && subject->signal != SIGABRT &&
           subject->member->status != EVIDENCE_STATUS(LOGGED);
}

static struct candidate blame_error(const struct failure_facts *facts, struct subjects alike)
{
    const struct subject *best = alike.first;
    struct candidate cause = candidate_of(alike, best->kind, NULL);
    struct subjects others = subjects_without(facts->subjects, alike);
    size_t other_errors = subjects_count(others, subject_has_own_error);
    cause.is_proven = (subject_raised_inside(best) || is_kernels_word(facts, best)) &&
                      !subjects_count(others, has_own_word);
    /* With no other process, the kind can be in doubt, and whether a traceback was handled. */
    bool is_printed_traceback = best->finding && best->finding->n_stack && best->signal <= 0;
    cause.is_proven |= facts->subjects.count == 1 && member_has_failed(best->member) &&
                       !kind_facts(best->kind)->may_be_machines && !is_printed_traceback;
    if (subject_raised_inside(best))
        candidate_add_evidence(cause, "This exception ended its program%s.",
                               member_has_failed(best->member) || !HAS(best->member, exit_code)
                                   ? ""
                                   : ", though its command exited with status 0");
    describe_lag(&cause);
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
    else if (others.count)
        candidate_add_evidence(cause, "No other rank has an error of its own.");
    if (best->standing == STANDING_ERRING)
        candidate_add_evidence(cause, "It printed this error and then nothing else, but had not "
                                      "exited when the others failed.");
    if (best->kind == KIND(UNKNOWN))
        candidate_add_evidence(cause, "No error that rollcall knows was seen in its output.");
    describe_memory(&cause);
    return cause;
}

/* It has reported that another rank sent the wrong thing. */
static bool is_witness(const struct subject *subject)
{
    return subject_has_own_error(subject) && subject->kind == KIND(MISMATCH);
}

static bool is_more_than_mismatch(const struct subject *subject)
{
    return !is_witness(subject) && has_own_word(subject) && subject->signal != SIGABRT;
}

static struct subjects fatal_errors(const struct failure_facts *facts)
{
    struct subjects fatal = all(facts, STANDING_FATAL);
    return subjects_count(facts->subjects, is_witness)
               ? subjects_where(fatal, is_more_than_mismatch)
               : fatal;
}

/* It is known how it ended, which was at about the same time as the other and in the same world. */
static bool ended_beside(const struct subject *subject, const struct subject *other)
{
    bool has_exited = subject->process && subject->process->exited_ns;
    return (has_exited || (subject->line && subject->rank != NOT_KNOWN && subject->signal <= 0)) &&
           subject_may_share_world(subject, other) &&
           (!subject->time_ns || !subject_precedes(other, subject, 4 * SAME_MOMENT));
}

/* Ranks may agree to stop, and then all but the cause raise one error. */
static struct candidate few_differ_from_many(const struct failure_facts *facts)
{
    struct subjects fatal = fatal_errors(facts);
    const struct subject *best = best_of(fatal);
    if (!best || best->behind_in || (best->kind != KIND(EXCEPTION) && best->kind != KIND(UNKNOWN)))
        return NO_CANDIDATE;
    struct subjects many = sharing_error(facts, best);
    struct subjects few = subjects_like(subjects_without(fatal, many), ended_beside, best);
    if (!few.count || 3 * few.count > fatal.count || 3 * many.count < 2 * fatal.count)
        return NO_CANDIDATE;
    /* A bare exit that merely came later is no different error. */
    if (subject_has_same_error(best, best_of(few)))
        return NO_CANDIDATE;
    struct subjects alike = sharing_error(facts, best_of(few));
    struct candidate cause = candidate_of(alike, alike.first->kind, NULL);
    candidate_add_evidence(cause, "%zu other ranks share one error, and this one's differs.",
                           many.count);
    return cause;
}

static bool has_sent(const struct subject *subject)
{
    return subject->process && subject->process->sample && subject->process->sample->uses_p2p;
}

/* Peers miss a rank that keeps its groups only once its process has gone. */
static bool left_first(struct subjects alike)
{
    for (size_t i = 0; i < alike.count; i++) {
        const struct subject *subject = alike.items[i];
        if (!subject_has_joined(subject) || !subject->process->exited_ns ||
            (subject != alike.first && !subject_precedes(alike.first, subject, SAME_MOMENT / 10)))
            return false;
    }
    return true;
}

static bool has_gone_unexplained(const struct subject *subject)
{
    return subject->standing == STANDING_SILENT && !subject->was_ended_by_launcher &&
           subject->process && process_has_vanished(subject->process);
}

/* Its peers would miss it once its process had gone, some seconds after its program ended. */
static bool left_just_before(const struct subject *subject, const struct subject *other)
{
    return subject->standing == STANDING_SILENT && subject->kind == KIND(EXITED_EARLY) &&
           subject_may_share_world(subject, other) && subject_precedes(subject, other, 0) &&
           !subject_precedes(subject, other, 10 * SECOND);
}

/* Two ranks that agree to stop each raise their own error, and a failed send leaves no count. */
static bool is_tie(const struct failure_facts *facts, struct subjects alike)
{
    const struct subject *best = alike.first;
    if (best->behind_in || !best->process || !best->process->world_size)
        return false;
    if (best->kind == KIND(UNKNOWN))
        return (subjects_count(alike, has_sent) &&
                (alike.count > 1 ||
                 subjects_like(facts->subjects, left_just_before, best).count)) ||
               subjects_count(facts->subjects, has_gone_unexplained);
    struct subjects rivals = subjects_like(
        subjects_where(subjects_without(fatal_errors(facts), alike), subject_raised_inside),
        ended_beside, best);
    return best->kind == KIND(EXCEPTION) && rivals.count && rivals.count < 2 * alike.count;
}

static struct candidate ended_of_own_error(const struct failure_facts *facts)
{
    const struct subject *best = best_of(fatal_errors(facts));
    if (!best)
        return NO_CANDIDATE;
    struct subjects alike = sharing_error(facts, best);
    if (best->kind == KIND(UNKNOWN) && subjects_count(alike, has_sent) && left_first(alike))
        alike = subjects_only(alike, best);
    return is_tie(facts, alike) ? NO_CANDIDATE : blame_error(facts, alike);
}

static struct candidate stuck_after_own_error(const struct failure_facts *facts)
{
    const struct subject *best = best_of(all(facts, STANDING_ERRING));
    return best ? blame_error(facts, sharing_error(facts, best)) : NO_CANDIDATE;
}

static struct candidate collectives_did_not_match(const struct failure_facts *facts)
{
    struct candidate cause =
        candidate_of(subjects_where(facts->subjects, is_witness), KIND(MISMATCH), NULL);
    if (!cause.group)
        return cause;
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, cause.group);
    candidate_add_evidence(cause, "%s noticed it, and need not be the one that differs.",
                           buf_text(&who));
    group_name_nobody(cause.group);
    SET_TEXT(cause.group, members, NULL);
    return cause;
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
    return has_own_word(subject) && !subject_may_have_gpu_error(subject);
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
    return is_news ? blame_error(facts, sharing_error(facts, erring)) : cause;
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
    describe_lag(&cause);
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
