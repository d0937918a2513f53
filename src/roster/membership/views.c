/* What a membership knows, whether from being the chief or from its replica. */
#include "chief_client.h"
#include "chief_server.h"
#include "runs/job/job_run.h"

static const struct member *member_of(const struct membership *membership)
{
    return membership->client ? chief_client_member(membership->client) : NULL;
}

static struct chief *chief_of(const struct membership *membership)
{
    return membership->server ? chief_server_chief(membership->server) : NULL;
}

const struct roster *membership_roster(const struct membership *membership, struct error *err)
{
    if (chief_of(membership))
        return &chief_of(membership)->roster;
    if (member_of(membership))
        return &member_of(membership)->replica.roster;
    *err = membership->why_none;
    return NULL;
}

const struct placement *membership_placement(const struct membership *membership)
{
    return &membership->placement;
}

uint64_t membership_revision(const struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    return membership->revision_base + (roster ? roster->revision : 0);
}

struct roster_view membership_view(const struct membership *membership)
{
    const struct member *member = member_of(membership);
    return (struct roster_view){.chief_error = member ? member->error : NULL,
                                .has_every_row = !member || member->replica.has_every_row};
}

bool membership_watch_rows(struct membership *membership)
{
    return !membership->client || chief_client_watch_rows(membership->client);
}

bool membership_watch_run(struct membership *membership)
{
    return !membership->client || chief_client_watch_run(membership->client);
}

bool membership_is_recording(const struct membership *membership)
{
    return membership->recording.is_pending;
}

const struct store *membership_replica_store(const struct membership *membership)
{
    return membership->client ? chief_client_store(membership->client) : NULL;
}

const char *membership_run_id(const struct membership *membership)
{
    return job_run_id(membership->placement.job);
}

uint64_t membership_starts(const struct membership *membership)
{
    if (chief_of(membership))
        return chief_of(membership)->holders[0].starts;
    return member_of(membership) ? member_of(membership)->replica.starts : 0;
}

const char *membership_waiting_for(const struct membership *membership)
{
    const struct member *member = member_of(membership);
    if (chief_of(membership))
        return chief_barrier_text(chief_of(membership));
    if (!member)
        return membership->why_none.detail;
    if (member->error)
        return member->error;
    if (member->replica.missing_text)
        return member->replica.missing_text;
    return member->replica.barrier_text ? member->replica.barrier_text : "the chief's word";
}

bool membership_is_complete(const struct membership *membership, struct buf *why)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    if (roster && roster_is_complete(roster))
        return true;
    if (why)
        buf_puts(why, membership_waiting_for(membership));
    return false;
}

const Diagnosis *membership_diagnosis(struct membership *membership, struct error *err)
{
    if (!membership_roster(membership, err))
        return NULL;
    return chief_of(membership) ? chief_diagnosis(chief_of(membership))
                                : member_diagnosis(member_of(membership), &membership->own_verdict);
}

void membership_describe_failure(struct membership *membership, struct buf *out)
{
    struct error ignored;
    const Diagnosis *diagnosis = membership_diagnosis(membership, &ignored);
    if (diagnosis && diagnosis_is_bad(diagnosis))
        buf_puts(out, diagnosis->summary);
}

void membership_describe_cost(const struct membership *membership, struct buf *out)
{
    if (chief_of(membership))
        chief_describe_cost(chief_of(membership), out);
}

void membership_remember(struct membership *membership, const Diagnosis *earlier)
{
    if (chief_of(membership))
        verdicts_remember(&chief_of(membership)->verdicts, earlier);
}

bool membership_is_settled(const struct membership *membership)
{
    if (chief_of(membership))
        return chief_has_informed_all(chief_of(membership));
    return !member_of(membership) || member_is_settled(member_of(membership));
}

struct execution membership_execution(struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    if (!roster)
        return (struct execution){0};
    const struct chief *chief = chief_of(membership);
    const struct member *member = member_of(membership);
    struct execution execution = {.uid = roster->job_uid, .is_chief = chief};
    execution.chief_instance = chief ? chief->instance : member->replica.chief_instance;
    execution.has_outlived_chief = !chief && member->error &&
                                   roster->members[0].state == MEMBER_FINISHED &&
                                   membership->workload.state != MEMBER_PRESENT;
    execution.continues_attempts = chief && chief->has_inherited_attempt;

    bool may_be_unrecorded = chief ? state_dir_problem(membership->parts.state_dir) != NULL
                                   : member->error && !member->was_refused;
    const Diagnosis *verdict =
        may_be_unrecorded ? membership_diagnosis(membership, &ignored) : NULL;
    if (verdict && diagnosis_is_bad(verdict) && verdict->is_final &&
        verdict->reporter == membership->placement.rank)
        execution.unrecorded_verdict = verdict;
    return execution;
}

bool membership_is_at_work(const struct membership *membership, size_t rank)
{
    const struct chief *chief = chief_of(membership);
    return chief->roster.members[rank].state == MEMBER_PRESENT &&
           !(chief->holders[rank].traits >> TRAIT_DONE & 1);
}
