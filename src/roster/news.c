/* The chief's answer to a check-in, from both ends, and what the chief saves. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "fields.h"
#include "roster/chief.h"
#include "roster/mirror.h"

static bool lacks_headline(const struct chief *chief, const struct check_in *check_in)
{
    return check_in->chief_instance != chief->instance || check_in->headline != chief->headline;
}

bool chief_has_news(const struct chief *chief, const struct check_in *check_in)
{
    return lacks_headline(chief, check_in) ||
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

void chief_write_news(struct buf *out, struct chief *chief, const struct check_in *check_in)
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
        AUTO_BUF struct buf doubt = {0};
        chief_describe_doubt(&doubt, chief);
        json_put_text(out, "doubt", buf_text(&doubt));
    }

    if (lacks_headline(chief, check_in)) {
        json_put_uint(out, "headline", chief->headline);
        json_put_uint(out, "attempt", roster->attempt);
        json_put_uint(out, "starts", chief->claims[check_in->rank].starts);
        json_put_bool(out, "transient", chief->claims[0].is_embedded);
        json_out_key(out, "first_failure");
        failure_to_json(out, &roster->first_failure, true);
    }
    if (check_in->is_watching) {
        uint64_t since = check_in->chief_instance == chief->instance ? check_in->rows_revision : 0;
        json_put_uint(out, "rows_since", since);
        put_rows(out, roster, roster->expected, since);
    } else if (lacks_headline(chief, check_in)) {
        put_rows(out, roster, 1, 0);
    }
    buf_putc(out, '}');
}

void mirror_init(struct mirror *mirror, const char *job, size_t expected)
{
    *mirror = (struct mirror){.has_every_row = true};
    roster_init(&mirror->roster, job, expected);
}

void mirror_free(struct mirror *mirror)
{
    roster_free(&mirror->roster);
    free(mirror->missing_text);
    free(mirror->doubt);
}

void mirror_fill(const struct mirror *mirror, struct check_in *check_in)
{
    check_in->chief_instance = mirror->chief_instance;
    check_in->headline = mirror->headline;
    check_in->rows_revision = mirror->rows_revision;
    check_in->first_failure = mirror->roster.first_failure;
}

static void meet_new_chief(struct mirror *mirror, uint64_t instance)
{
    struct mirror old = *mirror;
    mirror_init(mirror, old.roster.job, old.roster.expected);
    mirror->chief_instance = instance;
    mirror->roster.revision = old.roster.revision + 1;
    mirror_free(&old);
}

static void take_counts(struct mirror *mirror, const json_t *news)
{
    struct roster *roster = &mirror->roster;
    for (enum member_state state = 0; state < MEMBER_STATES; state++) {
        size_t count = count_field(json_object_get(news, "counts"), member_state_names[state]);
        roster->revision += count != roster->counts[state];
        roster->counts[state] = count;
    }
    replace_text(&mirror->missing_text, text_field(news, "missing", MAX_DETAIL_BYTES));
}

static void take_headline(struct mirror *mirror, const json_t *news)
{
    struct roster *roster = &mirror->roster;
    mirror->headline = count_field(news, "headline");
    mirror->starts = count_field(news, "starts");
    mirror->chief_is_embedded = json_is_true(json_object_get(news, "transient"));
    if (roster->attempt != count_field(news, "attempt"))
        replace_text(&mirror->doubt, NULL);
    roster->attempt = count_field(news, "attempt");
    struct failure first =
        failure_from_json(json_object_get(news, "first_failure"), roster->expected);
    roster_clear_failure(roster);
    roster_note_failure(roster, &first);
    roster->revision++;
}

/* Answers come over two connections, so only the newest piece of each kind is taken. */
bool mirror_take_news(struct mirror *mirror, const json_t *news)
{
    uint64_t instance = count_field(news, "chief"), revision = count_field(news, "revision");
    if (!instance || !revision)
        return false;
    if (instance != mirror->chief_instance)
        meet_new_chief(mirror, instance);

    /* Changes since a revision are no use if we have meanwhile set our rows aside. */
    bool has_every_row = json_object_get(news, "rows_since") &&
                         count_field(news, "rows_since") <= mirror->rows_revision;
    bool is_newest = revision >= mirror->counts_revision;
    if (is_newest) {
        mirror->counts_revision = revision;
        take_counts(mirror, news);
    }
    if (count_field(news, "headline") > mirror->headline)
        take_headline(mirror, news);
    if (json_object_get(news, "doubt"))
        replace_text(&mirror->doubt, text_field(news, "doubt", 2 * MAX_DETAIL_BYTES));

    size_t index;
    json_t *row;
    if (has_every_row ? revision >= mirror->rows_revision : is_newest)
        json_array_foreach (json_object_get(news, "members"), index, row)
            member_from_json(&mirror->roster, row);
    if (has_every_row && revision > mirror->rows_revision)
        mirror->rows_revision = revision;
    bool is_current = mirror->rows_revision >= mirror->counts_revision;
    mirror->roster.revision += is_current != mirror->has_every_row;
    mirror->has_every_row = is_current;
    return true;
}

void mirror_lose_chief(struct mirror *mirror, enum member_state state, uint64_t heard_at)
{
    struct member *chief = &mirror->roster.members[0];
    if (chief->state != MEMBER_PRESENT)
        return;
    chief->exit_status = (struct exit_status){NO_CODE, 0};
    roster_set_state(&mirror->roster, 0, state);
    roster_note_failure(&mirror->roster,
                        &(struct failure){0, chief->host,
                                          state == MEMBER_LOST ? "the chief was lost without a word"
                                                               : VANISHED_DETAIL,
                                          chief->exit_status, heard_at});
    /* That was our own conclusion. If the chief is heard again, everything is asked for again. */
    mirror->headline = mirror->rows_revision = 0;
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
            chief->claims[rank].heard_at = now;
        }
        chief->claims[rank].dropped_at = now;
        roster->counts[MEMBER_ABSENT]--;
        roster->counts[member->state]++;
    }
}
