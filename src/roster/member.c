#include "roster/member.h"

#include <stdlib.h>

#include "base/text.h"

#define ANSWER_TIME (2 * SECOND)
#define ANSWER_TIME_PER_MEMBER (250 * UINT64_C(1000))
#define LATENESS_ALLOWED (500 * MILLISECOND)
#define WATCH_TIME MINUTE
/* The long poll waits this long for `run` to answer a grant, which saves a second connection. */
#define GRANT_ANSWER_TIME (50 * MILLISECOND)

#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE SECOND
#define LONGEST_PAUSE_IF_REFUSED (5 * SECOND)

enum { SMALL_JOB_MEMBERS = 32 };

void member_init(struct member *member, const struct placement *placement,
                 struct workload *workload, uint64_t instance, uint64_t lost_after, uint64_t now)
{
    *member = (struct member){.placement = placement,
                              .workload = workload,
                              .instance = instance,
                              .random_state = instance,
                              .lost_after = lost_after,
                              .error = xstrdup("the chief (rank 0) has not answered yet"),
                              .poll_at = now};
    replica_init(&member->replica, placement->job, placement->job_uid, placement->expected);
}

void member_free(struct member *member)
{
    replica_free(&member->replica);
    free(member->error);
}

bool member_is_small_job(const struct member *member)
{
    return member->placement->expected <= SMALL_JOB_MEMBERS;
}

static bool is_watching(const struct member *member, uint64_t now)
{
    return member_is_small_job(member) || now < member->watch_until;
}

bool member_is_settled(const struct member *member)
{
    bool chief_has_gone = member->trouble_since && member->undeliverable_change == member->change &&
                          member->replica.roster.members[0].state != MEMBER_PRESENT;
    return member->delivered_change == member->change || chief_has_gone;
}

CheckIn *check_in_new(const struct placement *placement, const struct workload *workload,
                      struct workload_mark known, uint64_t instance, uint64_t now,
                      struct arena *arena)
{
    CheckIn *check_in = message_new(OUR_TYPE(check_in), arena);
    SET_TEXT(check_in, job, placement->job);
    SET_TEXT(check_in, coordinator, placement->job ? NULL : placement->coordinator);
    SET_TEXT(check_in, host, placement->host);
    SET_TEXT(check_in, node, placement->node);
    SET(check_in, rank, (uint32_t)placement->rank);
    SET(check_in, node_rank, placement->node_rank);
    check_in->protocol = PROTOCOL_VERSION;
    check_in->expected = (uint32_t)placement->expected;
    check_in->local_rank = placement->local_rank;
    check_in->instance = instance;
    check_in->pod_fingerprint = placement->pod_fingerprint;
    check_in->is_embedded = placement->is_embedded;
    workload_describe(workload, known, check_in, now, arena);
    return check_in;
}

static Recollection *recollect(const struct member *member, struct arena *arena)
{
    const struct replica *replica = &member->replica;
    enum member_state state = replica->roster.members[0].state;
    /* If another chief reads this, the `run` that hung up on us has indeed gone. */
    if (state == MEMBER_PRESENT && member->silence_at &&
        member->presumed_chief_state == MEMBER_FAILED)
        state = MEMBER_FAILED;
    Recollection *memory = message_new(OUR_TYPE(recollection), arena);
    memory->attempt = replica->roster.attempt;
    memory->opened_ticket = replica->opened_ticket;
    memory->chief_state = (unsigned)state;
    memory->chief_command = replica->chief_command.id ? (Command *)&replica->chief_command : NULL;
    memory->chief_pod = replica->chief_pod;
    memory->was_out_of_touch = member->was_out_of_touch;
    memory->diagnosis =
        replica->roster.first_failure.rank == NO_RANK ? NULL : replica->diagnosis.message;
    return memory;
}

static uint64_t hold_of(const struct member *member)
{
    return longest_hold(member->placement->expected, member->lost_after);
}

/* How long the chief may need for a check-in from every member. */
static uint64_t queueing_time(const struct member *member)
{
    size_t members = member->placement->expected;
    uint64_t queueing = members > LARGE_JOB_MEMBERS ? members * ANSWER_TIME_PER_MEMBER : 0;
    return queueing < member->lost_after / 3 ? queueing : member->lost_after / 3;
}

/* Thousands of victims have the same stack and traceback, so the first few stand for all. */
static void leave_out_victims_output(const struct member *member, CheckIn *check_in)
{
    const Evidence *evidence = member->workload->evidence.message;
    if (member->placement->expected <= LARGE_JOB_MEMBERS ||
        member->placement->rank < MEMBERS_WITH_OUTPUT || !evidence ||
        evidence_claim_to_output(evidence) > CLAIM_OF_VICTIM)
        return;
    Report *report = check_in->report;
    if (report->outcome && HAS(report->outcome, detail) && evidence->n_findings)
        SET_TEXT(report->outcome, detail, evidence->findings[evidence->n_findings - 1]->line);
    if (report->evidence)
        evidence_drop_output(report->evidence);
}

CheckIn *member_check_in(struct member *member, enum channel channel, uint64_t now,
                         struct arena *arena)
{
    const struct replica *replica = &member->replica;
    /* After trouble the chief may be a new one, which has no evidence. */
    struct workload_mark known = member->delivered;
    if (member->error)
        known.evidence_revision = known.setups_revision = 0;
    CheckIn *check_in =
        check_in_new(member->placement, member->workload, known, member->instance, now, arena);
    SET_TEXT(check_in, job_uid, replica->roster.job_uid);
    SET_IF(check_in, rows_revision, is_watching(member, now), replica->rows_revision);
    check_in->diagnosis_revision = replica->diagnosis_revision;
    leave_out_victims_output(member, check_in);
    check_in->sequence = ++member->sequence;
    check_in->chief = replica->chief_instance;
    check_in->broadcast_revision = replica->broadcast_revision;
    /*
     * The first one after trouble is answered at once, and so can have a short time limit. One that
     * carries a change asks for the shortest of holds, to learn soon that it has arrived.
     */
    if (channel == CHANNEL_LONG_POLL && !member->error)
        check_in->hold_ns = member->delivered_change < member->change ? 1 : hold_of(member);
    /* A new chief takes no check-in without these, so it is met only after trouble. */
    if (!check_in->hold_ns && replica->chief_instance) {
        check_in->first_failure = failure_to_message(&replica->roster.first_failure, arena);
        check_in->recollection = recollect(member, arena);
    }
    /* A member that gave up on its place in the chief's queue would only lengthen it. */
    member->channels[channel] =
        (struct in_flight){.is_busy = true,
                           .change = member->change,
                           .mark = workload_mark_of(member->workload),
                           .sequence = check_in->sequence,
                           .sent_at = now,
                           .timeout = ANSWER_TIME + queueing_time(member) + check_in->hold_ns};
    return check_in;
}

static void set_error(struct member *member, const char *error)
{
    member->replica.roster.revision += !text_equal(error, member->error);
    replace_text(&member->error, error);
}

static void await_chief(struct member *member, enum member_state presumed, uint64_t now)
{
    member->heard_at = now;
    member->presumed_chief_state = presumed;
    member->silence_at = now + (presumed == MEMBER_FAILED ? VANISH_GRACE : member->lost_after);
}

static void on_reply(struct member *member, const struct member_event *event, uint64_t now)
{
    const struct in_flight *sent = &member->channels[event->channel];
    if (sent->change > member->delivered_change)
        member->delivered_change = sent->change;
    if (sent->sequence > member->delivered_sequence) {
        member->delivered = sent->mark;
        member->delivered_sequence = sent->sequence;
    }
    replica_take(&member->replica, event->reply);
    await_chief(member, MEMBER_LOST, now);

    bool is_granted = workload_take_grant(member->workload, event->reply->grant);
    if (event->channel != CHANNEL_LONG_POLL)
        return;
    set_error(member, NULL);
    member->trouble_since = 0;
    member->has_foreign_chief = member->is_cut_off = false;
    member->poll_at =
        is_granted && workload_is_waiting(member->workload) ? now + GRANT_ANSWER_TIME : now;
}

/* The pause grows with the time that the trouble has lasted, and jitter keeps members apart. */
static uint64_t pause_after(struct member *member, const struct member_event *event, uint64_t now)
{
    bool is_lasting = event->type == MEMBER_REFUSAL && !event->is_passing;
    uint64_t elapsed = now - member->trouble_since;
    uint64_t pause = is_lasting ? elapsed : elapsed / 20;
    uint64_t longest = is_lasting ? LONGEST_PAUSE_IF_REFUSED : LONGEST_PAUSE;
    if (!is_lasting && longest > member->lost_after / 6)
        longest = member->lost_after / 6;
    if (pause > longest)
        pause = longest;
    if (pause < SHORTEST_PAUSE)
        pause = SHORTEST_PAUSE;
    member->random_state = text_hash(&member->random_state, sizeof member->random_state);
    /* A large job's members all lose their chief at once, and must not all come back at once. */
    uint64_t spread = queueing_time(member) / 2;
    return pause + member->random_state % (spread > pause / 2 ? spread : pause / 2);
}

static void on_trouble(struct member *member, const struct member_event *event, uint64_t now)
{
    member->was_refused = event->type == MEMBER_REFUSAL;
    member->has_foreign_chief = event->is_for_protocol;
    if (member->was_refused) {
        member->silence_at = 0;
        replica_exclude_self(&member->replica);
    } else if (event->type == MEMBER_HANG_UP && !member->error) {
        bool has_vanished = member->replica.chief_is_embedded && !member->was_out_of_touch;
        await_chief(member, has_vanished ? MEMBER_FAILED : MEMBER_LOST, now);
    }
    member->undeliverable_change = member->channels[CHANNEL_LONG_POLL].change;
    if (!member->trouble_since)
        member->trouble_since = now;
    bool is_cut_off = (member->was_refused && !event->is_passing) ||
                      now - member->trouble_since >= member->lost_after;
    member->replica.roster.revision += is_cut_off != member->is_cut_off;
    member->is_cut_off = is_cut_off;
    set_error(member, event->error);
    bool has_untried_change =
        member->undeliverable_change < member->change && state_has_ended(member->workload->state);
    member->poll_at = has_untried_change ? now : now + pause_after(member, event, now);
}

static void on_answer(struct member *member, const struct member_event *event, uint64_t now)
{
    struct in_flight *sent = &member->channels[event->channel];
    sent->is_busy = false;
    /* An answer that is overdue was lying unread, or its check-in never reached the chief. */
    uint64_t allowed = event->type == MEMBER_NO_REPLY
                           ? sent->timeout
                           : heartbeat_interval(member->placement->expected, hold_of(member));
    if (now > sent->sent_at + allowed + LATENESS_ALLOWED)
        member->was_out_of_touch = true;
    else if (event->type == MEMBER_REPLY)
        member->was_out_of_touch = false;

    if (event->type == MEMBER_REPLY)
        on_reply(member, event, now);
    else if (event->channel == CHANNEL_LONG_POLL)
        on_trouble(member, event, now);
    else
        member->immediate_at = now + SHORTEST_PAUSE;
}

static void on_tick(struct member *member, uint64_t now)
{
    if (!member->silence_at || now < member->silence_at)
        return;
    /* We woke late, so the silence may have been our own. */
    if (now > member->silence_at + member->lost_after / 3) {
        member->was_out_of_touch = true;
        await_chief(member, MEMBER_LOST, now);
        return;
    }
    member->silence_at = 0;
    replica_lose_chief(&member->replica, member->presumed_chief_state, member->heard_at);
    if (!member->error)
        set_error(member, "cannot reach the chief: it has stopped answering");
}

/* However long we have been backing off, a change is worth one try at once. */
static void on_work_changed(struct member *member, uint64_t now)
{
    member->change++;
    if (member->poll_at)
        member->poll_at = now;
}

static void on_watch(struct member *member, uint64_t now)
{
    bool is_told = member->delivered_change == member->change;
    member->change += !member->error &&
                      (!is_watching(member, now) || (is_told && !member->replica.has_every_row));
    member->watch_until = now + WATCH_TIME;
}

/* Word of the end takes the place of a check-in that is stuck, since the pod is about to go. */
static bool may_send_immediately(const struct member *member, uint64_t now)
{
    const struct in_flight *sent = &member->channels[CHANNEL_IMMEDIATE];
    if (member->workload->state != MEMBER_PRESENT && sent->change < member->change)
        return true;
    return !member->error && !sent->is_busy && now >= member->immediate_at;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

struct member_actions member_step(struct member *member, const struct member_event *event,
                                  uint64_t now)
{
    if (event->type == MEMBER_TICK)
        on_tick(member, now);
    else if (event->type >= MEMBER_REPLY)
        on_answer(member, event, now);
    else if (event->type == MEMBER_WATCH)
        on_watch(member, now);
    else
        on_work_changed(member, now);

    const struct in_flight *poll = &member->channels[CHANNEL_LONG_POLL];
    bool has_untold_change = member->delivered_change < member->change;
    struct member_actions actions = {0};
    if (!poll->is_busy && (now >= member->poll_at || (has_untold_change && !member->error))) {
        actions.send[CHANNEL_LONG_POLL] = true;
        member->poll_at = 0;
    }
    actions.send[CHANNEL_IMMEDIATE] = has_untold_change && poll->is_busy &&
                                      poll->change < member->change &&
                                      may_send_immediately(member, now);
    if (now >= member->immediate_at)
        member->immediate_at = 0;
    actions.wake_at = earlier(earlier(member->poll_at, member->immediate_at), member->silence_at);
    return actions;
}
