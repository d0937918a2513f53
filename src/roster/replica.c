#include "roster/replica.h"

#include <stdlib.h>

#include "base/limits.h"

void replica_init(struct replica *replica, const char *job, const char *job_uid, size_t expected)
{
    *replica = (struct replica){.has_every_row = true};
    roster_init(&replica->roster, job, expected);
    replica->roster.job_uid = xstrdup(job_uid);
}

void replica_free(struct replica *replica)
{
    roster_free(&replica->roster);
    free(replica->missing_text);
    free(replica->barrier_text);
    kept_set(&replica->diagnosis, NULL);
    kept_set(&replica->restart, NULL);
}

static void meet_new_chief(struct replica *replica, uint64_t instance)
{
    struct replica old = *replica;
    replica_init(replica, old.roster.job, old.roster.job_uid, old.roster.expected);
    replica->chief_instance = instance;
    replica->roster.revision = old.roster.revision + 1;
    replica_free(&old);
}

static void take_counts(struct replica *replica, const CheckInReply *reply)
{
    const Counts *given = reply->counts;
    const size_t counts[MEMBER_STATES] = {given->absent, given->present, given->finished,
                                          given->failed, given->left,    given->lost};
    replica->roster.revision += memcmp(replica->roster.counts, counts, sizeof counts) != 0;
    memcpy(replica->roster.counts, counts, sizeof counts);
    replica->counts_revision = reply->revision;
    replace_text(&replica->missing_text, text_within(reply->missing, MAX_DETAIL_BYTES));
    replace_text(&replica->barrier_text, text_within(reply->waiting_for, MAX_DETAIL_BYTES));
}

static void take_broadcast(struct replica *replica, const CheckInReply *reply)
{
    struct roster *roster = &replica->roster;
    replica->broadcast_revision = reply->broadcast_revision;
    replica->starts = reply->starts;
    kept_set(&replica->restart, reply->restart);
    replica->opened_ticket = reply->opened_ticket;
    replica->chief_command = reply->chief_command ? *reply->chief_command : (Command){0};
    replica->chief_pod = reply->chief_pod;
    replica->chief_is_embedded = reply->is_embedded;
    if (text_within(reply->job_uid, MAX_ID_BYTES))
        replace_text(&roster->job_uid, reply->job_uid);
    roster->attempt = reply->attempt;
    struct failure first = failure_from_message(reply->first_failure, roster->expected, INT64_MAX);
    roster_clear_failure(roster);
    roster_note_failure(roster, &first);
    roster->revision++;
}

bool replica_can_take(const CheckInReply *reply)
{
    return reply && reply->chief && reply->revision && reply->counts;
}

void replica_take(struct replica *replica, const CheckInReply *reply)
{
    if (reply->chief != replica->chief_instance)
        meet_new_chief(replica, reply->chief);

    /* Changes since a revision are no use if we have meanwhile set our rows aside. */
    bool has_every_row = HAS(reply, rows_since) && reply->rows_since <= replica->rows_revision;
    bool is_newest = reply->revision >= replica->counts_revision;
    if (is_newest)
        take_counts(replica, reply);
    if (reply->broadcast_revision > replica->broadcast_revision)
        take_broadcast(replica, reply);
    if (reply->diagnosis && reply->diagnosis_revision > replica->diagnosis_revision) {
        kept_set(&replica->diagnosis, reply->diagnosis);
        replica->diagnosis_revision = reply->diagnosis_revision;
        replica->roster.straggler = diagnosis_straggler(reply->diagnosis);
    }

    if (has_every_row ? reply->revision >= replica->rows_revision : is_newest)
        for (size_t i = 0; i < reply->n_members; i++)
            row_from_message(&replica->roster, reply->members[i]);
    if (has_every_row && reply->revision > replica->rows_revision)
        replica->rows_revision = reply->revision;
    bool is_current = replica->rows_revision >= replica->counts_revision;
    replica->roster.revision += is_current != replica->has_every_row;
    replica->has_every_row = is_current;
}

void replica_lose_chief(struct replica *replica, enum member_state state, uint64_t heard_at)
{
    struct member_row *chief = &replica->roster.members[0];
    if (chief->state != MEMBER_PRESENT || !replica->roster.counts[MEMBER_PRESENT])
        return;
    chief->exit_status = (struct exit_status){NO_CODE, 0};
    roster_set_state(&replica->roster, 0, state);
    bool is_silence = state == MEMBER_LOST;
    roster_note_failure(&replica->roster,
                        &(struct failure){.rank = 0,
                                          .host = chief->host,
                                          .detail = is_silence ? "the chief was lost without a word"
                                                               : VANISHED_DETAIL,
                                          .exit_status = chief->exit_status,
                                          .time_ns = heard_at,
                                          .is_silence = is_silence});
    /* That was our own conclusion. If the chief is heard again, everything is asked for again. */
    replica->broadcast_revision = replica->rows_revision = 0;
}

void replica_exclude_self(struct replica *replica)
{
    size_t *counts = replica->roster.counts;
    if (!roster_is_complete(&replica->roster))
        return;
    counts[counts[MEMBER_PRESENT] ? MEMBER_PRESENT : MEMBER_FINISHED]--;
    counts[MEMBER_ABSENT]++;
}
