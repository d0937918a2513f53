/*
 * Who may hold a rank. Two processes that both think they are rank 3 would corrupt a job without
 * any error, so a rank that is alive yields only to its own restart.
 */
#include "base/text.h"
#include "rules.h"

bool admission_is_same_pod(const struct chief *chief, const CheckIn *check_in, const char *ip)
{
    const struct member_row *member = &chief->roster.members[check_in->rank];
    const struct rank_holder *holder = &chief->holders[check_in->rank];
    if (!holder->instance && !holder->pod_fingerprint) /* We know of it only from others. */
        return text_equal(member->host, check_in->host);
    /* The chief's own check-ins come from no address. */
    return holder->pod_fingerprint == check_in->pod_fingerprint &&
           (!check_in->rank || text_equal(member->ip, ip));
}

/*
 * A process that was restarted has closed its connection, so a twin from the same pod whose
 * predecessor is still connected is a duplicate.
 */
static bool may_take_over(const struct chief *chief, const CheckIn *check_in, const char *ip)
{
    enum member_state held = chief->roster.members[check_in->rank].state;
    enum member_state claimed = (enum member_state)check_in->state;
    const struct rank_holder *holder = &chief->holders[check_in->rank];
    if (!holder->instance)
        return true;
    if (check_in->instance == holder->superseded_instance && held != MEMBER_LOST &&
        (held != MEMBER_LEFT || claimed != MEMBER_PRESENT))
        return false;
    bool is_restart = holder->dropped_at && admission_is_same_pod(chief, check_in, ip);
    /* While the rank is held, an outcome from elsewhere belongs to a pod that has been replaced. */
    if (claimed != MEMBER_PRESENT)
        return check_in->instance != holder->superseded_instance &&
               (is_restart ||
                ((held == MEMBER_LOST || held == MEMBER_LEFT) && claimed != MEMBER_LEFT));
    if (held == MEMBER_PRESENT)
        return is_restart;
    return held != MEMBER_FINISHED || holder->dropped_at;
}

/* Rank 0 may know its own host as localhost, where the others need its name. */
static bool coordinators_differ(const char *ours, const char *theirs)
{
    struct endpoint a, b;
    struct error ignored;
    if (!ours || !theirs || !endpoint_parse(ours, &a, &ignored) ||
        !endpoint_parse(theirs, &b, &ignored))
        return false;
    bool are_both_named =
        *a.host && *b.host && !host_is_loopback(a.host) && !host_is_loopback(b.host);
    return a.port != b.port || (are_both_named && !text_equal(a.host, b.host));
}

static bool is_of_this_job(const struct chief *chief, const CheckIn *check_in, struct error *err)
{
    const struct roster *roster = &chief->roster;
    if (!text_equal(check_in->job, roster->job))
        return fail(err, ERR_CONFLICT, "job: this is the chief of \"%.100s\", not of \"%.100s\"",
                    roster->job ? roster->job : "", check_in->job ? check_in->job : "");
    if (!roster->job && coordinators_differ(chief->coordinator, check_in->coordinator))
        return fail(err, ERR_CONFLICT,
                    "coordinator: this is the chief of another job without a name, whose "
                    "coordinator is %s and not %.300s; give each job its own --job and --chief",
                    chief->coordinator, check_in->coordinator);
    if (roster->job_uid && check_in->job_uid && !text_equal(check_in->job_uid, roster->job_uid))
        return fail(err, ERR_CONFLICT,
                    "job_uid: this is the chief of the execution \"%s\", not of \"%s\" (--job-uid)",
                    roster->job_uid, check_in->job_uid);
    return check_in->expected == roster->expected ||
           fail(err, ERR_CONFLICT, "expected: the chief counts %zu members, and this one %u",
                roster->expected, check_in->expected);
}

/* An embedded chief has one command. A rank that has finished beside it belongs with its next. */
static bool is_early_for_next_chief(const struct chief *chief, const CheckIn *check_in)
{
    const struct rank_holder *own = &chief->holders[0];
    const struct rank_holder *holder = &chief->holders[check_in->rank];
    const Command *command = check_in->report->command;
    return own->is_embedded && own->stage >= STAGE_RELEASED && check_in->is_embedded &&
           chief->roster.members[check_in->rank].state == MEMBER_FINISHED &&
           !(command &&
             (command->id == holder->command || holder_is_catching_up(holder, command->line, own)));
}

bool chief_admits(const struct chief *chief, const CheckIn *check_in, const char *ip,
                  struct error *err)
{
    if (!is_of_this_job(chief, check_in, err))
        return false;
    if (check_in->protocol != PROTOCOL_VERSION) {
        *err = (struct error){ERR_CONFLICT, CODE_OTHER_PROTOCOL, OTHER_PROTOCOL};
        return false;
    }
    /* A member that noticed no trouble would forget the last chief, with nothing passed on. */
    if (check_in->chief && check_in->chief != chief->instance && !check_in->recollection)
        return fail(err, ERR_UNAVAILABLE, "the chief has started a new roster");
    const struct member_row *member = &chief->roster.members[check_in->rank];
    if (check_in->instance == chief->holders[check_in->rank].instance)
        return true;
    if (is_early_for_next_chief(chief, check_in))
        error_set(err, ERR_CONFLICT,
                  "rank: %u has finished, and the chief's command has not moved on",
                  check_in->rank);
    else if (!may_take_over(chief, check_in, ip))
        error_set(err, ERR_CONFLICT, "rank: %u is already held by %s at %s", check_in->rank,
                  member->host ? member->host : "another member", member->ip);
    else
        return true;
    err->code = CODE_RANK_HELD;
    return false;
}

void admission_note_refusal(struct chief *chief, const CheckIn *check_in)
{
    struct error ignored;
    if (check_in->protocol == PROTOCOL_VERSION || !is_of_this_job(chief, check_in, &ignored) ||
        chief->holders[check_in->rank].instance)
        return;
    chief->holders[check_in->rank].is_foreign = true;
    tally_recount(chief, check_in->rank);
}
