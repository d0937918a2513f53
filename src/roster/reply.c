/* The chief's answer to a check-in, from both ends, and what the chief saves. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "fields.h"
#include "roster/chief.h"
#include "roster/replica.h"

static bool lacks_broadcast(const struct chief *chief, const struct check_in *check_in)
{
    return check_in->chief_instance != chief->instance ||
           check_in->broadcast_revision != chief->broadcast_revision;
}

bool chief_has_update(const struct chief *chief, const struct check_in *check_in)
{
    return lacks_broadcast(chief, check_in) ||
           (check_in->is_watching && check_in->rows_revision < chief->state_revision);
}

static void put_rows(struct buf *out, const struct roster *roster, size_t count, uint64_t since)
{
    json_put_open(out, "members", '[');
    for (size_t rank = 0; rank < count; rank++)
        if (roster->members[rank].revision > since)
            member_to_json(out, roster, rank);
    buf_putc(out, ']');
}

void chief_write_reply(struct buf *out, struct chief *chief, const struct check_in *check_in)
{
    const struct roster *roster = &chief->roster;
    json_out_open(out, '{');
    json_put_uint(out, "chief", chief->instance);
    json_put_uint(out, "revision", roster->revision);
    json_out_key(out, "counts");
    counts_to_json(out, roster);
    if (!roster_is_complete(roster))
        json_put_text(out, "missing", chief_missing_text(chief));
    if (check_in->state == MEMBER_FAILED && !check_in->hold) {
        AUTO_BUF struct buf caveat = {0};
        chief_describe_caveat(&caveat, chief);
        json_put_text(out, "doubt", buf_text(&caveat));
    }

    if (lacks_broadcast(chief, check_in)) {
        json_put_uint(out, "headline", chief->broadcast_revision);
        json_put_uint(out, "attempt", roster->attempt);
        json_put_uint(out, "starts", chief->holders[check_in->rank].starts);
        json_put_bool(out, "transient", chief->holders[0].is_embedded);
        json_out_key(out, "first_failure");
        failure_to_json(out, &roster->first_failure, true);
    }
    if (check_in->is_watching) {
        uint64_t since = check_in->chief_instance == chief->instance ? check_in->rows_revision : 0;
        json_put_uint(out, "rows_since", since);
        put_rows(out, roster, roster->expected, since);
    } else if (lacks_broadcast(chief, check_in)) {
        put_rows(out, roster, 1, 0);
    }
    buf_putc(out, '}');
}

void replica_init(struct replica *replica, const char *job, size_t expected)
{
    *replica = (struct replica){.has_every_row = true};
    roster_init(&replica->roster, job, expected);
}

void replica_free(struct replica *replica)
{
    roster_free(&replica->roster);
    free(replica->missing_text);
    free(replica->caveat);
}

void replica_fill(const struct replica *replica, struct check_in *check_in)
{
    check_in->chief_instance = replica->chief_instance;
    check_in->broadcast_revision = replica->broadcast_revision;
    check_in->rows_revision = replica->rows_revision;
    check_in->first_failure = replica->roster.first_failure;
}

static void meet_new_chief(struct replica *replica, uint64_t instance)
{
    struct replica old = *replica;
    replica_init(replica, old.roster.job, old.roster.expected);
    replica->chief_instance = instance;
    replica->roster.revision = old.roster.revision + 1;
    replica_free(&old);
}

static void take_counts(struct replica *replica, const json_t *reply)
{
    struct roster *roster = &replica->roster;
    for (enum member_state state = 0; state < MEMBER_STATES; state++) {
        size_t count = count_field(json_object_get(reply, "counts"), member_state_names[state]);
        roster->revision += count != roster->counts[state];
        roster->counts[state] = count;
    }
    replace_text(&replica->missing_text, text_field(reply, "missing", MAX_DETAIL_BYTES));
}

static void take_broadcast(struct replica *replica, const json_t *reply)
{
    struct roster *roster = &replica->roster;
    replica->broadcast_revision = count_field(reply, "headline");
    replica->starts = count_field(reply, "starts");
    replica->chief_is_embedded = json_is_true(json_object_get(reply, "transient"));
    if (roster->attempt != count_field(reply, "attempt"))
        replace_text(&replica->caveat, NULL);
    roster->attempt = count_field(reply, "attempt");
    struct failure first =
        failure_from_json(json_object_get(reply, "first_failure"), roster->expected);
    roster_clear_failure(roster);
    roster_note_failure(roster, &first);
    roster->revision++;
}

/* Answers come over two connections, so only the newest piece of each kind is taken. */
bool replica_take_reply(struct replica *replica, const json_t *reply)
{
    uint64_t instance = count_field(reply, "chief"), revision = count_field(reply, "revision");
    if (!instance || !revision)
        return false;
    if (instance != replica->chief_instance)
        meet_new_chief(replica, instance);

    /* Changes since a revision are no use if we have meanwhile set our rows aside. */
    bool has_every_row = json_object_get(reply, "rows_since") &&
                         count_field(reply, "rows_since") <= replica->rows_revision;
    bool is_newest = revision >= replica->counts_revision;
    if (is_newest) {
        replica->counts_revision = revision;
        take_counts(replica, reply);
    }
    if (count_field(reply, "headline") > replica->broadcast_revision)
        take_broadcast(replica, reply);
    if (json_object_get(reply, "doubt"))
        replace_text(&replica->caveat, text_field(reply, "doubt", 2 * MAX_DETAIL_BYTES));

    size_t index;
    json_t *row;
    if (has_every_row ? revision >= replica->rows_revision : is_newest)
        json_array_foreach (json_object_get(reply, "members"), index, row)
            member_from_json(&replica->roster, row);
    if (has_every_row && revision > replica->rows_revision)
        replica->rows_revision = revision;
    bool is_current = replica->rows_revision >= replica->counts_revision;
    replica->roster.revision += is_current != replica->has_every_row;
    replica->has_every_row = is_current;
    return true;
}

void replica_lose_chief(struct replica *replica, enum member_state state, uint64_t heard_at)
{
    struct member *chief = &replica->roster.members[0];
    if (chief->state != MEMBER_PRESENT)
        return;
    chief->exit_status = (struct exit_status){NO_CODE, 0};
    roster_set_state(&replica->roster, 0, state);
    roster_note_failure(&replica->roster,
                        &(struct failure){0, chief->host,
                                          state == MEMBER_LOST ? "the chief was lost without a word"
                                                               : VANISHED_DETAIL,
                                          chief->exit_status, heard_at});
    /* That was our own conclusion. If the chief is heard again, everything is asked for again. */
    replica->broadcast_revision = replica->rows_revision = 0;
}

void chief_save(struct buf *out, const struct chief *chief)
{
    const struct roster *roster = &chief->roster;
    json_out_open(out, '{');
    json_put_text(out, "job", roster->job);
    json_put_uint(out, "expected", roster->expected);
    json_put_uint(out, "attempt", roster->attempt);
    json_put_uint(out, "phase", chief->phase);
    json_out_key(out, "first_failure");
    failure_to_json(out, &roster->first_failure, true);
    put_rows(out, roster, roster->expected, 0);
    buf_putc(out, '}');
}

void chief_restore(struct chief *chief, const json_t *saved, uint64_t now)
{
    struct roster *roster = &chief->roster;
    if (!text_equal(json_in_text(json_object_get(saved, "job")), roster->job) ||
        count_field(saved, "expected") != roster->expected)
        return;
    roster->attempt = count_field(saved, "attempt");
    chief->phase = (enum phase)int_field(saved, "phase", PHASE_FINISHED, PHASE_GATHERING);
    struct failure first =
        failure_from_json(json_object_get(saved, "first_failure"), roster->expected);
    roster_note_failure(roster, &first);

    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(saved, "members"), index, row)
        member_from_json(roster, row);
    for (size_t rank = 0; rank < roster->expected; rank++) {
        struct member *member = &roster->members[rank];
        /* Nobody is taken on trust to be here still. Who does not check in will be lost. */
        if (member->state == MEMBER_PRESENT) {
            member->state = MEMBER_ABSENT;
            chief->holders[rank].heard_at = now;
        }
        chief->holders[rank].dropped_at = now;
        roster->counts[MEMBER_ABSENT]--;
        roster->counts[member->state]++;
    }
}
