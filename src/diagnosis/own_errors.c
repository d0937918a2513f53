#include "own_errors.h"

#include <inttypes.h>
#include <signal.h>

#include "counts.h"
#include "diagnosis/evidence.h"
#include "watched.h"
#include "wording.h"

enum { NEAR_LIMIT_PERCENT = 90 };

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

void candidate_add_lag(struct candidate *cause)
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

bool subject_has_own_word(const struct subject *subject)
{
    return subject_has_own_error(subject) && weight_of(subject) == OWN_WORD;
}

/* A library that gives up on a peer aborts, so SIGABRT shows no more than an exit does. */
static bool is_kernels_word(const struct failure_facts *facts, const struct subject *subject)
{
    if (subject->kind == KIND(VANISHED))
        return !subject->member->is_presumed ||
               subjects_standing(facts->subjects, STANDING_VICTIM, KIND(KIND_UNSPECIFIED)).count;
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
                      !subjects_count(others, subject_has_own_word);
    /* With no other process, the kind can be in doubt, and whether a traceback was handled. */
    bool is_printed_traceback = best->finding && best->finding->n_stack && best->signal <= 0;
    cause.is_proven |= facts->subjects.count == 1 && member_has_failed(best->member) &&
                       !kind_facts(best->kind)->may_be_machines && !is_printed_traceback;
    if (subject_raised_inside(best))
        candidate_add_evidence(cause, "This exception ended its program%s.",
                               member_has_failed(best->member) || !HAS(best->member, exit_code)
                                   ? ""
                                   : ", though its command exited with status 0");
    candidate_add_lag(&cause);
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
    return !is_witness(subject) && subject_has_own_word(subject) && subject->signal != SIGABRT;
}

static struct subjects fatal_errors(const struct failure_facts *facts)
{
    struct subjects fatal =
        subjects_standing(facts->subjects, STANDING_FATAL, KIND(KIND_UNSPECIFIED));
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
struct candidate few_differ_from_many(const struct failure_facts *facts)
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

struct candidate ended_of_own_error(const struct failure_facts *facts)
{
    const struct subject *best = best_of(fatal_errors(facts));
    if (!best)
        return NO_CANDIDATE;
    struct subjects alike = sharing_error(facts, best);
    if (best->kind == KIND(UNKNOWN) && subjects_count(alike, has_sent) && left_first(alike))
        alike = subjects_only(alike, best);
    return is_tie(facts, alike) ? NO_CANDIDATE : blame_error(facts, alike);
}

struct candidate blame_own_error(const struct failure_facts *facts, const struct subject *subject)
{
    return blame_error(facts, sharing_error(facts, subject));
}

struct candidate stuck_after_own_error(const struct failure_facts *facts)
{
    const struct subject *best =
        best_of(subjects_standing(facts->subjects, STANDING_ERRING, KIND(KIND_UNSPECIFIED)));
    return best ? blame_own_error(facts, best) : NO_CANDIDATE;
}

struct candidate collectives_did_not_match(const struct failure_facts *facts)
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
