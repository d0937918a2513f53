/*
 * The chief's reply to a check-in. It is held until there is an update or a heartbeat is due, so an
 * update reaches every member at once, and quiet costs little. It carries only what the member
 * lacks, so its size does not grow with the job.
 */
#include "rules.h"

enum { HEARTBEAT_GROUPS = 32 };

static bool lacks_broadcast(const struct chief *chief, const CheckIn *check_in)
{
    return check_in->chief != chief->instance ||
           check_in->broadcast_revision != chief->broadcast_revision;
}

bool chief_has_update(const struct chief *chief, const CheckIn *check_in)
{
    return lacks_broadcast(chief, check_in) || chief->holders[check_in->rank].has_unsent_grant ||
           (HAS(check_in, rows_revision) && check_in->rows_revision < chief->state_revision);
}

uint64_t chief_heartbeat(const struct chief *chief, const CheckIn *check_in)
{
    uint64_t most = longest_hold(chief->roster.expected, chief->lost_after);
    uint64_t hold = heartbeat_interval(chief->roster.expected,
                                       check_in->hold_ns < most ? check_in->hold_ns : most);
    if (!chief_gathering_time(chief) || hold < SECOND)
        return hold;
    /*
     * A broadcast would leave every heartbeat in step, so each group of ranks keeps its own beat.
     * A group's holds end together, since libmicrohttpd goes over all of them to resume any.
     */
    uint64_t span = hold / 2,
             offset = check_in->rank % HEARTBEAT_GROUPS * (span / HEARTBEAT_GROUPS);
    return hold - (chief->now + offset) % span;
}

bool chief_has_informed_all(const struct chief *chief)
{
    for (size_t rank = 1; rank < chief->roster.expected; rank++) {
        const struct rank_holder *holder = &chief->holders[rank];
        bool awaits_word = holder->may_restart && !holder->dropped_at &&
                           chief->now < holder->heard_at + chief->lost_after;
        if ((chief->roster.members[rank].state == MEMBER_PRESENT || awaits_word) &&
            holder->known_broadcast != chief->broadcast_revision)
            return false;
    }
    return true;
}

/* Naming ranks takes a pass over them all, so replies that are close together share the words. */
static const char *recent_text(struct chief *chief, const CheckIn *check_in,
                               struct cached_text *cached, const char *(*make)(struct chief *))
{
    bool may_repeat = cached->text.size && !HAS(check_in, rows_revision) &&
                      chief->now - cached->made_at < chief_gathering_time(chief);
    return may_repeat ? buf_text(&cached->text) : make(chief);
}

static Counts *counts_of(const struct roster *roster, struct arena *arena)
{
    Counts *counts = message_new(OUR_TYPE(counts), arena);
    counts->absent = (uint32_t)roster->counts[MEMBER_ABSENT];
    counts->present = (uint32_t)roster->counts[MEMBER_PRESENT];
    counts->finished = (uint32_t)roster->counts[MEMBER_FINISHED];
    counts->failed = (uint32_t)roster->counts[MEMBER_FAILED];
    counts->left = (uint32_t)roster->counts[MEMBER_LEFT];
    counts->lost = (uint32_t)roster->counts[MEMBER_LOST];
    return counts;
}

static void add_rows(CheckInReply *reply, const struct roster *roster, size_t count, uint64_t since,
                     struct arena *arena)
{
    reply->members = arena_array(arena, count, sizeof *reply->members);
    for (size_t rank = 0; rank < count; rank++)
        if (roster->members[rank].revision > since)
            reply->members[reply->n_members++] = row_to_message(roster, rank, arena);
}

static void add_broadcast(CheckInReply *reply, const struct chief *chief, size_t rank,
                          struct arena *arena)
{
    const struct rank_holder *own = &chief->holders[0];
    SET(reply, broadcast_revision, chief->broadcast_revision);
    SET_TEXT(reply, job_uid, chief->roster.job_uid);
    reply->attempt = chief->roster.attempt;
    reply->starts = chief->holders[rank].starts;
    reply->is_embedded = own->is_embedded;
    reply->first_failure = failure_to_message(&chief->roster.first_failure, arena);
    reply->opened_ticket = chief->tickets.opened;
    reply->chief_pod = own->pod_fingerprint;
    reply->restart = chief_restart(chief, arena);
    reply->probe_order = chief_probe_order(chief, rank, arena);
    if (!holder_is_running(own) && !own->has_failed && own->stage != STAGE_ENDED)
        return;
    reply->chief_command = message_new(OUR_TYPE(command), arena);
    reply->chief_command->id = own->counted_command;
    reply->chief_command->line = own->line;
}

static Group *without_output(const Group *group, struct arena *arena)
{
    Group *brief = arena_alloc(arena, sizeof *brief);
    *brief = *group;
    SET_TEXT(brief, output, NULL);
    brief->n_stack = 0;
    return brief;
}

/* In a large job, only those that watch the roster are sent the victims' output. */
static Diagnosis *diagnosis_for(const struct chief *chief, const CheckIn *check_in,
                                struct arena *arena)
{
    Diagnosis *whole = chief->verdicts.latest.message;
    if (HAS(check_in, rows_revision))
        return whole;
    Diagnosis *brief = arena_alloc(arena, sizeof *brief);
    *brief = *whole;
    brief->others = arena_array(arena, whole->n_others, sizeof *brief->others);
    for (size_t i = 0; i < whole->n_others; i++)
        brief->others[i] = without_output(whole->others[i], arena);
    return brief;
}

CheckInReply *chief_reply(struct chief *chief, const CheckIn *check_in, struct arena *arena)
{
    const struct roster *roster = &chief->roster;
    struct rank_holder *holder = &chief->holders[check_in->rank];
    CheckInReply *reply = message_new(OUR_TYPE(check_in_reply), arena);
    reply->chief = chief->instance;
    reply->revision = roster->revision;
    reply->counts = counts_of(roster, arena);
    if (!roster_is_complete(roster))
        SET_TEXT(reply, missing, recent_text(chief, check_in, &chief->missing, chief_missing_text));

    if (lacks_broadcast(chief, check_in))
        add_broadcast(reply, chief, check_in->rank, arena);
    if (HAS(check_in, rows_revision)) {
        SET(reply, rows_since, check_in->chief == chief->instance ? check_in->rows_revision : 0);
        add_rows(reply, roster, roster->expected, reply->rows_since, arena);
    } else if (lacks_broadcast(chief, check_in)) {
        add_rows(reply, roster, 1, 0, arena);
    }

    reply->diagnosis_revision = chief->judging.revision;
    if (check_in->chief != chief->instance ||
        check_in->diagnosis_revision != chief->judging.revision)
        reply->diagnosis = diagnosis_for(chief, check_in, arena);
    if (holder->stage != STAGE_NONE) {
        reply->grant = arena_alloc(arena, sizeof *reply->grant);
        *reply->grant = chief_grant(chief, check_in->rank);
    }
    if (holder->traits >> TRAIT_WAITING & 1 && roster_is_complete(roster))
        SET_TEXT(reply, waiting_for,
                 recent_text(chief, check_in, &chief->obstacles, chief_barrier_text));
    holder->has_unsent_grant = false;
    return reply;
}
