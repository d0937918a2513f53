/* Puts the rest of the document around a failure's cause. */
#include "failure.h"

#include "base/clock.h"
#include "network.h"
#include "odd_one_out.h"
#include "wording.h"

/* A chief that is well is heard from more often than this. */
#define HEARTBEAT_SLACK (8 * SECOND)

enum { MOST_OTHER_GROUPS = 12 };

/* Returns those that are left. */
static struct subjects add_other(Diagnosis *diagnosis, struct subjects rest, struct subjects some,
                                 Kind kind)
{
    if (!some.count)
        return rest;
    diagnosis->others[diagnosis->n_others++] = group_of(some, kind);
    return subjects_without(rest, some);
}

static bool was_left_waiting(const struct subject *subject)
{
    bool is_guess = !subject->process && subject->member->n_findings && subject->rank == NOT_KNOWN;
    return subject->kind == KIND(WAITING) ||
           (subject->standing == STANDING_SILENT && subject->kind == KIND(HANG) && !is_guess &&
            subject->member->status != EVIDENCE_STATUS(LOGGED));
}

static bool is_tied_to(const struct subject *subject, const struct subject *cause)
{
    return subject->member == cause->member || (subject->process && subject->process->has_joined);
}

/* `party` is one in whose world the trouble is, or NULL. Returns those that are in no group. */
static struct subjects group_others(Diagnosis *diagnosis, struct subjects rest,
                                    const struct subject *party, bool has_barrier)
{
    static const Kind errors[] = {KIND(COLLECTIVE_TIMEOUT), KIND(PEER_LOST)};
    diagnosis->others = arena_array(rest.arena, MOST_OTHER_GROUPS, sizeof *diagnosis->others);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        rest = add_other(diagnosis, rest, subjects_standing(rest, STANDING_VICTIM, errors[i]),
                         errors[i]);
    if (diagnosis->state == DIAGNOSIS_STATE(STOPPED))
        return rest;
    /* With no cause named, a rank that has no error may be the cause, so it is called no victim. */
    struct subjects left = diagnosis->cause
                               ? subjects_where(rest, was_left_waiting)
                               : subjects_standing(rest, STANDING_VICTIM, KIND(WAITING));
    /* Tasks that show no sign of needing each other may simply be going on with their work. */
    if (diagnosis->cause && !has_barrier && party && !diagnosis->n_others)
        left = subjects_like(left, is_tied_to, party);
    rest = add_other(diagnosis, rest, left, KIND(WAITING));
    while (diagnosis->n_others < MOST_OTHER_GROUPS &&
           (left = subjects_standing(rest, STANDING_FATAL, KIND(KIND_UNSPECIFIED))).count)
        rest = add_other(diagnosis, rest, subjects_like(rest, subject_has_same_error, left.first),
                         left.first->kind);
    return rest;
}

static void summarize_undecided(const Diagnosis *diagnosis, const struct subject *victim,
                                struct subjects rest, struct buf *out)
{
    buf_puts(out, "The job failed, and the evidence singles out no rank.");
    if (diagnosis->n_others) {
        buf_putc(out, ' ');
        wording_add_sentence(out, diagnosis->others[0],
                             victim ? TEXT_OR_NULL(victim->member, remark) : NULL);
    }
    struct subjects silent = subjects_where(rest, subject_is_unaccounted_for);
    if (!silent.count || (!HAS(silent.first->member, member) && silent.first->rank == NOT_KNOWN))
        return;
    buf_putc(out, ' ');
    wording_add_who(out, group_of(silent, KIND(HANG)));
    buf_puts(out, " showed no error, so the cause may be there.");
}

static bool is_out_of_reach(const struct subject *subject)
{
    return subject->member->is_out_of_reach;
}

static bool has_failed_here(const struct subject *subject)
{
    return member_has_failed(subject->member) && !subject->member->is_out_of_reach;
}

static bool is_only_silent(const struct subject *subject)
{
    return subject->member->is_presumed && subject->kind == KIND(VANISHED);
}

void describe_failure(const struct failure_facts *facts, Diagnosis *diagnosis, struct buf *summary)
{
    struct candidate cause = failure_find_cause(facts);
    struct subjects unheard = subjects_where(facts->subjects, is_out_of_reach);
    /* A stop that follows the loss of the chief must not replace what the chief has found. */
    if (cause.group && kind_is_external(cause.group->kind) && unheard.count &&
        unheard.first->time_ns + HEARTBEAT_SLACK < cause.group->time_ns)
        cause = NO_CANDIDATE;
    bool was_stopped = cause.group && kind_is_external(cause.group->kind);
    diagnosis->state = was_stopped ? DIAGNOSIS_STATE(STOPPED) : DIAGNOSIS_STATE(FAILED);
    diagnosis->is_final = facts->inquiry->is_settled;
    diagnosis->is_presumed =
        cause.group && cause.who.count
            ? cause.group->kind == KIND(VANISHED) && cause.who.first->member->is_presumed
            : unheard.count && !subjects_count(facts->subjects, has_failed_here);
    if (!was_stopped)
        cause = network_review(cause, facts->subjects);
    if (!was_stopped && !diagnosis->is_presumed)
        cause = odd_one_out_review(cause, facts->subjects);
    diagnosis->cause = cause.group;

    const struct subject *victim =
        subjects_standing(facts->subjects, STANDING_VICTIM, KIND(KIND_UNSPECIFIED)).first;
    const struct subject *party = cause.who.count ? cause.who.first : victim;
    struct subjects rest = subjects_without(failure_narrow_to_world(facts, party), cause.who);
    if (cause.group && cause.group->kind == KIND(NETWORK))
        rest = subjects_without(rest, subjects_where(rest, is_only_silent));
    rest = group_others(diagnosis, rest, party, facts->inquiry->has_barrier);

    const Diagnosis *stall = facts->inquiry->stall;
    if (!cause.group && unheard.count) {
        wording_add_who(summary, group_of(unheard, KIND(VANISHED)));
        buf_puts(summary, ", the chief, cannot be reached from here. Either end may be cut off, so "
                          "no rank is named.");
    } else if (!cause.group && stall) {
        buf_puts(summary, "The job stalled and then failed, and the evidence singles out no rank.");
    } else if (!cause.group) {
        summarize_undecided(diagnosis, victim, rest, summary);
    } else {
        candidate_adopt(cause, diagnosis, summary);
        wording_add_victims(summary, diagnosis->others, diagnosis->n_others);
        if (stall && was_stopped)
            buf_printf(summary, " Before that: %s", stall->summary);
        if (stall && stall->cause && was_stopped)
            diagnosis->others[diagnosis->n_others++] = stall->cause;
    }
}
