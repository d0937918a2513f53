#include "diagnosis/verdict.h"

#include "diagnosis/advice.h"
#include "failure.h"
#include "hardware.h"
#include "health.h"
#include "network.h"
#include "notes.h"
#include "odd_one_out.h"

/* An error that was printed is no failure while the job goes on. */
static bool has_gone_wrong(const struct subject *subject)
{
    const Evidence *member = subject->member;
    bool is_over =
        member->status == EVIDENCE_STATUS(ENDED) || member->status == EVIDENCE_STATUS(LOGGED);
    return member_has_failed(member) || (is_over && subject->standing != STANDING_SILENT);
}

/*
 * A trainer that saves its state on SIGTERM and exits with 0 has not finished. Workers that their
 * operator removes once rank 0 is done have.
 */
static bool has_left_when_told(const struct inquiry *inquiry, struct subjects subjects)
{
    const struct subject *told =
        subjects_standing(subjects, STANDING_EXTERNAL, KIND(KIND_UNSPECIFIED)).first;
    for (size_t i = 0; told && i < inquiry->member_count; i++)
        if (inquiry->members[i]->status != EVIDENCE_STATUS(ENDED))
            return false;
    return told && told->time_ns && inquiry->members[0]->ended_ns > told->time_ns;
}

Diagnosis *diagnose(const struct inquiry *inquiry, struct arena *arena)
{
    Diagnosis *diagnosis = message_new(OUR_TYPE(diagnosis), arena);
    SET_TEXT(diagnosis, job, inquiry->job);
    diagnosis->attempt = inquiry->attempt;
    struct subjects subjects = subjects_of(inquiry, arena);
    notes_add_lasting(diagnosis, inquiry, subjects);
    hardware_add_notes(diagnosis, subjects);
    odd_one_out_add_notes(diagnosis, subjects);
    AUTO_BUF struct buf summary = {0};
    if (subjects_count(subjects, has_gone_wrong) || has_left_when_told(inquiry, subjects))
        describe_failure(&(struct failure_facts){inquiry, subjects}, diagnosis, &summary);
    else
        describe_health(inquiry, subjects, diagnosis, &summary);
    network_add_note(diagnosis, subjects);
    notes_keep_past(diagnosis, inquiry->latest, arena);
    if (inquiry->has_step &&
        (diagnosis_is_bad(diagnosis) || diagnosis->state == DIAGNOSIS_STATE(STALLED)))
        SET(diagnosis, step, inquiry->step);
    diagnosis->advice = advice_for(diagnosis, inquiry, arena);
    diagnosis->summary = arena_strdup(arena, buf_text(&summary));
    return diagnosis;
}

enum authority diagnosis_authority(const Diagnosis *diagnosis)
{
    if (!diagnosis || !diagnosis_is_bad(diagnosis))
        return AUTHORITY_NONE;
    if (!diagnosis->cause)
        return AUTHORITY_NO_CAUSE;
    if (!diagnosis->reporter)
        return diagnosis->is_final ? AUTHORITY_FINAL : AUTHORITY_OF_CHIEF;
    return HAS(diagnosis->cause, member) && diagnosis->cause->member == diagnosis->reporter
               ? AUTHORITY_ON_ITSELF
               : AUTHORITY_ON_ANOTHER;
}

bool diagnosis_needs_probes(const Diagnosis *diagnosis)
{
    const Group *cause = diagnosis->cause;
    if (diagnosis->state != DIAGNOSIS_STATE(FAILED) && diagnosis->state != DIAGNOSIS_STATE(STALLED))
        return false;
    return !cause || diagnosis->is_presumed ||
           (diagnosis->confidence != CONFIDENCE(PROVEN) &&
            (cause->kind == KIND(HANG) || cause->kind == KIND(VANISHED) ||
             cause->kind == KIND(DIFFERS)));
}

bool diagnosis_involves(const Diagnosis *diagnosis, long member)
{
    for (size_t i = 0; i < diagnosis->n_others; i++)
        if (ranges_have(TEXT_OR_NULL(diagnosis->others[i], members), member))
            return true;
    return diagnosis->cause && ranges_have(TEXT_OR_NULL(diagnosis->cause, members), member);
}

bool diagnosis_may_blame_machine(const Diagnosis *diagnosis)
{
    bool may_change = diagnosis->state == DIAGNOSIS_STATE(FAILED) && !diagnosis->is_final;
    const Group *cause = diagnosis->cause;
    /* A GPU's fault is known by its driver's own message. */
    return !may_change && cause && HAS(cause, node) && kind_facts(cause->kind)->may_be_machines &&
           (diagnosis->confidence != CONFIDENCE(LIKELY) || cause->kind == KIND(GPU_FAULT));
}
