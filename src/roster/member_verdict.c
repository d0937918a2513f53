/*
 * The diagnosis on a member. It is the chief's, until the chief has gone. The member then makes its
 * own from the little that it can see, and every rank that it cannot see keeps it from blaming
 * anyone's silence.
 */
#include "diagnosis/verdict.h"
#include "roster/kept_report.h"
#include "roster/member.h"

/* A chief is often up a little later than its members, which is worth no word. */
static bool is_alone(const struct member *member)
{
    bool has_never_met =
        !member->replica.chief_instance && state_has_ended(member->workload->state);
    return member->error && member->workload->command.skips_barrier &&
           (member->is_cut_off || has_never_met);
}

static Evidence *own_evidence(const struct member *member, struct arena *arena,
                              struct kept_report *report)
{
    const struct workload *workload = member->workload;
    kept_set(&report->evidence, workload->evidence.message);
    if (state_has_ended(workload->state))
        kept_report_end(report, workload->outcome.exit_status, workload->outcome.detail,
                        !workload->command.id || workload->command.is_wait ||
                            workload->command.has_started,
                        workload->outcome.time_ns);
    Evidence *evidence =
        kept_report_to_evidence(report, &member->replica.roster, member->placement->rank,
                                member->placement->is_process, arena);
    SET_TEXT(evidence, host, member->placement->host);
    SET_TEXT(evidence, node, member->placement->node);
    SET_TEXT(evidence, why_alone, is_alone(member) ? member->error : NULL);
    if (!report->has_ended)
        evidence->status =
            workload_is_waiting(workload) ? EVIDENCE_STATUS(AT_BARRIER) : EVIDENCE_STATUS(ALIVE);
    return evidence;
}

/* `report` is the first failure's, or else one that has not ended. */
static Evidence *evidence_of_other(const struct member *member, size_t rank,
                                   const struct kept_report *report, struct arena *arena)
{
    const struct roster *roster = &member->replica.roster;
    const struct member_row *row = &roster->members[rank];
    Evidence *evidence =
        kept_report_to_evidence(report, roster, rank, member->placement->is_process, arena);
    evidence->is_presumed = true;
    evidence->is_out_of_reach = !rank && report->has_ended && roster->first_failure.is_silence;
    if (report->has_ended)
        return evidence;
    evidence->status = EVIDENCE_STATUS(UNSEEN);
    if (row->state == MEMBER_FINISHED) {
        evidence->status = EVIDENCE_STATUS(ENDED);
        SET(evidence, exit_code, 0);
    } else if (!rank && !member->replica.chief_instance && !member->was_refused) {
        evidence->status = EVIDENCE_STATUS(NOT_READY);
        SET_TEXT(evidence, remark, member->error);
    }
    return evidence;
}

static void make_own_verdict(const struct member *member, struct kept *verdict)
{
    const struct roster *roster = &member->replica.roster;
    const struct failure *first = &roster->first_failure;
    AUTO_ARENA struct arena arena = {0};
    struct kept_report own = {0}, failed = {0}, open = {0};
    if (first->rank != NO_RANK)
        kept_report_end(&failed, first->exit_status, first->detail, true, first->time_ns);
    Evidence **members = arena_array(&arena, roster->expected, sizeof *members);
    for (size_t rank = 0; rank < roster->expected; rank++)
        members[rank] =
            rank == member->placement->rank
                ? own_evidence(member, &arena, &own)
                : evidence_of_other(member, rank, (long)rank == first->rank ? &failed : &open,
                                    &arena);

    const char *missing = member->error ? member->error : member->replica.missing_text;
    bool has_barrier = !member->workload->command.skips_barrier;
    struct inquiry inquiry = {.job = roster->job,
                              .attempt = roster->attempt,
                              .members = members,
                              .member_count = roster->expected,
                              .waiting_for = roster->attempt || !has_barrier ? NULL : missing,
                              .has_barrier = has_barrier};
    Diagnosis *diagnosis = diagnose(&inquiry, &arena);
    /* Nobody is going to tell us more, unless the chief is only out of touch. */
    diagnosis->is_final |= diagnosis_is_bad(diagnosis) &&
                           (!member->error || roster->members[0].state != MEMBER_PRESENT);
    SET(diagnosis, reporter, (uint32_t)member->placement->rank);
    /* Callers may hold the verdict while they ask again. */
    if (!messages_equal(verdict->message, diagnosis))
        kept_set(verdict, diagnosis);
    kept_report_clear(&own);
    kept_report_clear(&failed);
}

const Diagnosis *member_diagnosis(const struct member *member, struct kept *own)
{
    const Diagnosis *chiefs = member->replica.diagnosis.message;
    bool has_chief_gone =
        member->error && member->replica.roster.members[0].state != MEMBER_PRESENT;
    if (chiefs && is_alone(member) && !diagnosis_is_bad(chiefs) &&
        !(chiefs->is_final && state_has_ended(member->workload->state)))
        chiefs = NULL;
    if (chiefs && (!has_chief_gone || diagnosis_authority(chiefs) >= AUTHORITY_OF_CHIEF))
        return chiefs;
    make_own_verdict(member, own);
    bool knows_more = !chiefs || diagnosis_authority(own->message) > diagnosis_authority(chiefs);
    return knows_more ? own->message : chiefs;
}

Restart *member_restart(const struct member *member, struct arena *arena)
{
    Restart *chiefs = member->replica.restart.message;
    if (!member->is_cut_off || (chiefs && chiefs->decision == RESTART(NONE)))
        return chiefs;
    Restart *own = message_new(OUR_TYPE(restart), arena);
    own->decision = RESTART(NONE);
    own->obstacle = "the chief has gone";
    return own;
}
