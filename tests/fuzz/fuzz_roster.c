/*
 * Each line is tried as a check-in to a chief, and as a reply to a member. A first line that is a
 * saved roster is restored first. An empty line lets time pass, and a digit drops that rank.
 */
#include "base/json_in.h"
#include "diagnosis/text.h"
#include "fuzz.h"
#include "roster/chief.h"
#include "roster/member.h"
#include "runs/job/job_run.h"

enum { MEMBERS = 3 };

struct job {
    struct chief chief;
    struct member member;
    struct store store;
    uint64_t now, recorded_attempt;
};

static void require_true_tallies(const struct chief *chief)
{
    size_t counts[MEMBER_STATES] = {0}, tally[TRAITS] = {0};
    for (size_t rank = 0; rank < MEMBERS; rank++) {
        counts[chief->roster.members[rank].state]++;
        for (enum trait trait = 0; trait < TRAITS; trait++)
            tally[trait] += chief->holders[rank].traits >> trait & 1;
    }
    REQUIRE(memcmp(counts, chief->roster.counts, sizeof counts) == 0);
    REQUIRE(memcmp(tally, chief->tally, sizeof tally) == 0);
}

static void require_readable(const ProtobufCMessage *message, struct arena *arena)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    own_json_write(&text, message);
    REQUIRE(own_json_parse(message->descriptor, buf_text(&text), arena, &err));
}

static void step(struct job *job, struct chief_event event, struct arena *arena)
{
    struct error err;
    chief_step(&job->chief, &event, job->now);
    require_true_tallies(&job->chief);
    AUTO_BUF struct buf verdict = {0};
    diagnosis_to_text(&verdict, chief_diagnosis(&job->chief));
    roster_to_json(&verdict, &job->chief.roster, &(struct roster_view){.has_every_row = true});
    require_readable(&chief_save(&job->chief, arena)->base, arena);
    REQUIRE(job_run_update(&job->store, &job->chief, job->recorded_attempt,
                           event.type == CHIEF_STOP, job->now, &err));
    REQUIRE(store_commit(&job->store, QUOTA_RESERVE, &err));
    job->recorded_attempt = job->chief.begun_attempt;
}

static void try_as_check_in(struct job *job, json_t *json, struct arena *arena)
{
    struct error err;
    CheckIn *check_in = own_json_read(OUR_TYPE(check_in), json, arena, &err);
    if (!check_in || !check_in_bound(check_in, arena, &err) ||
        !chief_admits(&job->chief, check_in, "10.0.0.1", &err)) {
        require_reason(&err);
        return;
    }
    step(job, (struct chief_event){.type = CHIEF_CHECK_IN, .check_in = check_in, .ip = "10.0.0.1"},
         arena);
    require_readable(&chief_reply(&job->chief, check_in, arena)->base, arena);
}

static void try_as_reply(struct job *job, json_t *json, struct arena *arena)
{
    struct error err;
    const CheckInReply *reply = own_json_read(OUR_TYPE(check_in_reply), json, arena, &err);
    if (!replica_can_take(reply))
        return;
    member_step(&job->member, &(struct member_event){.type = MEMBER_REPLY, .reply = reply},
                job->now);
    require_readable(&member_check_in(&job->member, CHANNEL_IMMEDIATE, job->now, arena)->base,
                     arena);
    struct kept own = {0};
    AUTO_BUF struct buf verdict = {0}, roster = {0};
    diagnosis_to_text(&verdict, member_diagnosis(&job->member, &own));
    kept_set(&own, NULL);
    roster_to_json(&roster, &job->member.replica.roster,
                   &(struct roster_view){.has_every_row = true});
    require_json(roster.data, roster.size);
}

static void take_line(struct job *job, const char *line, size_t size, bool is_first)
{
    AUTO_ARENA struct arena arena = {0};
    struct error err;
    json_auto_t *json = json_in_parse(line, size, &err);
    const SavedRoster *saved =
        is_first && json ? own_json_read(OUR_TYPE(saved_roster), json, &arena, &err) : NULL;
    if (saved && saved->n_members)
        chief_restore(&job->chief, saved, job->now);
    if (!size) {
        job->now += 4 * SECOND;
        step(job, (struct chief_event){.type = CHIEF_TICK}, &arena);
        member_step(&job->member, &(struct member_event){.type = MEMBER_TICK}, job->now);
    } else if (*line > '0' && *line < '0' + MEMBERS) {
        step(job, (struct chief_event){.type = CHIEF_DISCONNECT, .rank = (size_t)(*line - '0')},
             &arena);
    } else if (json) {
        try_as_check_in(job, json, &arena);
        try_as_reply(job, json, &arena);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct placement placement = {.job = "j", .rank = 1, .expected = MEMBERS};
    struct workload workload;
    struct job job = {.now = HOUR};
    workload_init(&workload);
    chief_init(&job.chief, &placement, 9, 10 * SECOND);
    member_init(&job.member, &placement, &workload, 5, 10 * SECOND, job.now);
    store_init(&job.store, 1, SIZE_MAX / 4);

    const char *start = (const char *)data, *end = start + size;
    for (const char *line = start, *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line));
        stop = stop ? stop : end;
        take_line(&job, line, (size_t)(stop - line), line == start);
    }
    AUTO_ARENA struct arena arena = {0};
    step(&job, (struct chief_event){.type = CHIEF_STOP}, &arena);

    store_free(&job.store);
    member_free(&job.member);
    chief_free(&job.chief);
    workload_free(&workload);
    return 0;
}
