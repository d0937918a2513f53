/* The chief's rules, on a clock of the test's own. */
#include "unit.h"

#include "roster/chief.h"
#include "roster/member.h"

#define AUTO_CHIEF __attribute__((cleanup(chief_free)))
#define LOST_AFTER (15 * SECOND)

static struct error err;
static struct arena lasting;

static CheckIn present(const struct chief *chief, size_t rank)
{
    CheckIn check_in = ROLLCALL__V1__CHECK_IN__INIT;
    check_in.protocol = PROTOCOL_VERSION;
    check_in.job = "bert";
    check_in.expected = (uint32_t)chief->roster.expected;
    check_in.rank = (uint32_t)rank;
    check_in.instance = check_in.pod_fingerprint = rank + 1;
    check_in.state = (unsigned)MEMBER_PRESENT;
    check_in.report = message_new(OUR_TYPE(report), &lasting);
    return check_in;
}

static CheckIn failed(const struct chief *chief, size_t rank, uint64_t ago)
{
    CheckIn check_in = present(chief, rank);
    check_in.state = (unsigned)MEMBER_FAILED;
    check_in.report->outcome = message_new(OUR_TYPE(outcome), &lasting);
    SET(check_in.report->outcome, exit_code, 1);
    check_in.report->outcome->time_ns = ago;
    return check_in;
}

/* Wakes the chief whenever it has asked to be woken, up to that time. */
static void run_until(struct chief *chief, uint64_t second)
{
    while (chief->wake_at && chief->wake_at <= second * SECOND)
        chief_step(chief, &(struct chief_event){.type = CHIEF_TICK}, chief->wake_at);
}

static bool send_at(struct chief *chief, CheckIn check_in, uint64_t second)
{
    run_until(chief, second);
    SET(&check_in, rank, check_in.rank);
    assert_true(check_in_bound(&check_in, &lasting, &err));
    if (!chief_admits(chief, &check_in, "10.0.0.1", &err))
        return false;
    chief_step(
        chief,
        &(struct chief_event){.type = CHIEF_CHECK_IN, .check_in = &check_in, .ip = "10.0.0.1"},
        second * SECOND);
    return true;
}

static void hang_up_at(struct chief *chief, size_t rank, uint64_t second)
{
    chief_step(chief,
               &(struct chief_event){.type = CHIEF_DISCONNECT, .rank = rank, .hung_up = true},
               second * SECOND);
}

static void open_roster(struct chief *chief, size_t count)
{
    chief_init(chief, &(struct placement){.job = "bert", .expected = count}, 99, LOST_AFTER);
}

static void gather(struct chief *chief, size_t count)
{
    open_roster(chief, count);
    for (size_t rank = 0; rank < count; rank++)
        assert_true(send_at(chief, present(chief, rank), 1));
    assert_int_equal(chief->roster.attempt, 1);
}

TEST(the_first_failure_is_the_earliest_and_not_the_first_to_be_reported)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 10));
    assert_true(send_at(&chief, failed(&chief, 2, 3 * SECOND), 11));
    assert_int_equal(chief.roster.first_failure.rank, 2);
    assert_int_equal(chief.roster.first_failure.time_ns, 8 * SECOND);
}

TEST(a_lost_member_takes_the_blame_from_its_victim)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    hang_up_at(&chief, 2, 5);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 6));
    run_until(&chief, 19);
    assert_int_equal(chief.roster.first_failure.rank, 1);

    run_until(&chief, 20);
    assert_int_equal(chief.roster.members[2].state, MEMBER_LOST);
    assert_int_equal(chief.roster.first_failure.rank, 2);
}

TEST(the_grace_of_a_vanished_run_counts_towards_a_final_verdict)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    CheckIn embedded = present(&chief, 2);
    embedded.is_embedded = true;
    embedded.instance = 50;
    hang_up_at(&chief, 2, 1);
    assert_true(send_at(&chief, embedded, 2));
    hang_up_at(&chief, 2, 5);
    run_until(&chief, 6);
    assert_false(chief_diagnosis(&chief)->is_final);
    run_until(&chief, 7);
    assert_true(chief_diagnosis(&chief)->is_final);
    assert_int_equal(chief_diagnosis(&chief)->cause->kind, KIND(VANISHED));
}

TEST(a_stopping_chief_blames_the_member_that_is_still_silent)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    hang_up_at(&chief, 2, 5);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 6));
    chief_step(&chief, &(struct chief_event){.type = CHIEF_STOP}, 7 * SECOND);
    assert_int_equal(chief.roster.first_failure.rank, 2);
}

TEST(a_replacement_with_an_outcome_gets_the_rank_once_it_is_free)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 2);
    CheckIn done = present(&chief, 1);
    done.instance = done.pod_fingerprint = 50;
    done.state = (unsigned)MEMBER_FINISHED;
    assert_false(send_at(&chief, done, 2));
    run_until(&chief, 16);
    assert_true(send_at(&chief, done, 17));
    assert_true(roster_is_complete(&chief.roster));
}

TEST(the_failed_ranks_return_starts_a_new_attempt)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 2);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 2));
    CheckIn replacement = present(&chief, 1);
    replacement.instance = replacement.pod_fingerprint = 50;
    assert_true(send_at(&chief, replacement, 3));
    assert_int_equal(chief.roster.attempt, 2);
    assert_int_equal(chief.roster.first_failure.rank, NO_RANK);
    assert_false(send_at(&chief, failed(&chief, 1, 0), 4));
}

TEST(a_live_rank_yields_only_to_its_own_restart)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 2);
    CheckIn twin = present(&chief, 1), stranger = twin;
    twin.instance = 50;
    stranger.instance = stranger.pod_fingerprint = 60;
    assert_false(send_at(&chief, twin, 2));
    hang_up_at(&chief, 1, 3);
    assert_false(send_at(&chief, stranger, 4));
    assert_contains(err.detail, "already held");
    assert_true(send_at(&chief, twin, 4));
    assert_int_equal(chief.roster.attempt, 1);
}

TEST(many_missing_ranks_are_named_as_ranges)
{
    AUTO_CHIEF struct chief chief;
    open_roster(&chief, 1000);
    for (size_t rank = 0; rank < 900; rank++)
        assert_true(rank == 17 || send_at(&chief, present(&chief, rank), 1));
    assert_string_equal(chief_missing_text(&chief),
                        "899 of 1000 here; ranks 17, 900-999 not checked in");
}

static size_t check_ins_in_a_minute(struct member_event answer)
{
    const struct placement placement = {.job = "bert", .rank = 1, .expected = 2};
    struct workload workload;
    struct member member;
    workload_init(&workload);
    member_init(&member, &placement, &workload, 7, LOST_AFTER, SECOND);
    size_t count = 0;
    for (uint64_t now = SECOND; now < SECOND + MINUTE; count++) {
        AUTO_ARENA struct arena arena = {0};
        assert_true(member_step(&member, &(struct member_event){.type = MEMBER_TICK}, now)
                        .send[CHANNEL_LONG_POLL]);
        member_check_in(&member, CHANNEL_LONG_POLL, now, &arena);
        now = member_step(&member, &answer, now).wake_at;
    }
    member_free(&member);
    workload_free(&workload);
    return count;
}

TEST(a_member_backs_off_further_from_a_refusal_than_from_an_absent_chief)
{
    assert_in_range(check_ins_in_a_minute(
                        (struct member_event){.type = MEMBER_REFUSAL, .error = "wrong token"}),
                    10, 20);
    assert_in_range(
        check_ins_in_a_minute((struct member_event){.type = MEMBER_NO_REPLY, .error = "no route"}),
        60, 120);
}

enum { LARGE = 16384 };

static const char *missing_in_reply(struct chief *chief, CheckIn check_in, struct arena *arena)
{
    return chief_reply(chief, &check_in, arena)->missing;
}

TEST(replies_in_a_large_job_share_the_words_for_who_is_missing)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CHIEF struct chief chief;
    open_roster(&chief, LARGE);
    for (size_t rank = 0; rank < 3; rank++) {
        assert_true(send_at(&chief, present(&chief, rank), 1));
        assert_contains(missing_in_reply(&chief, present(&chief, rank), &arena), "1 of 16384");
    }
    assert_true(send_at(&chief, present(&chief, 3), 2));
    assert_contains(missing_in_reply(&chief, present(&chief, 3), &arena), "4 of 16384");

    CheckIn watcher = present(&chief, 4);
    SET(&watcher, rows_revision, 0);
    assert_true(send_at(&chief, watcher, 2));
    assert_contains(missing_in_reply(&chief, watcher, &arena), "5 of 16384");
}

TEST(replies_in_a_small_job_say_exactly_who_is_missing)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CHIEF struct chief chief;
    open_roster(&chief, LARGE_JOB_MEMBERS);
    assert_true(send_at(&chief, present(&chief, 0), 1));
    assert_contains(missing_in_reply(&chief, present(&chief, 0), &arena), "1 of 400");
    assert_true(send_at(&chief, present(&chief, 1), 1));
    assert_contains(missing_in_reply(&chief, present(&chief, 1), &arena), "2 of 400");
}

TEST(a_large_job_is_judged_a_few_times_while_all_fail)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, LARGE);
    uint64_t revision = chief.judging.revision;
    for (size_t rank = 0; rank < LARGE; rank++) {
        CheckIn check_in = failed(&chief, rank, 0);
        chief_step(
            &chief,
            &(struct chief_event){.type = CHIEF_CHECK_IN, .check_in = &check_in, .ip = "10.0.0.1"},
            2 * SECOND + rank * SECOND / LARGE);
    }
    run_until(&chief, 4);
    assert_true(chief_diagnosis(&chief)->is_final);
    assert_in_range(chief.judging.revision - revision, 1, 5);
}

TEST(heartbeats_that_begin_together_in_a_large_job_end_in_groups)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, LARGE);
    size_t ending[5001] = {0}, moments = 0;
    for (size_t rank = 1; rank < LARGE; rank++) {
        CheckIn check_in = present(&chief, rank);
        check_in.hold_ns = 5 * SECOND;
        chief.now = SECOND + rank * 1000;
        uint64_t hold = chief_heartbeat(&chief, &check_in);
        assert_in_range(hold, check_in.hold_ns / 2, check_in.hold_ns);
        size_t *count = &ending[(chief.now + hold) / MILLISECOND % COUNT_OF(ending)];
        moments += !*count;
        assert_in_range(++*count, 1, 512);
    }
    assert_in_range(moments, 32, 33);
}

static uint64_t first_time_limit(size_t members, uint64_t lost_after)
{
    AUTO_ARENA struct arena arena = {0};
    struct placement placement = {.job = "bert", .rank = 1, .expected = members};
    struct workload workload;
    struct member member;
    workload_init(&workload);
    member_init(&member, &placement, &workload, 7, lost_after, SECOND);
    member_check_in(&member, CHANNEL_LONG_POLL, SECOND, &arena);
    uint64_t limit = member.channels[CHANNEL_LONG_POLL].timeout;
    member_free(&member);
    workload_free(&workload);
    return limit;
}

TEST(a_member_of_a_large_job_waits_longer_for_its_answer)
{
    assert_int_equal(first_time_limit(LARGE_JOB_MEMBERS, LOST_AFTER), 2 * SECOND);
    assert_int_equal(first_time_limit(16000, LOST_AFTER), 6 * SECOND);
    assert_int_equal(first_time_limit(16000, 3 * SECOND), 3 * SECOND);
}

static void step_with_backlog(struct chief *chief, uint64_t until_second)
{
    while (chief->wake_at <= until_second * SECOND)
        chief_step(chief, &(struct chief_event){.type = CHIEF_TICK, .has_backlog = true},
                   chief->wake_at);
}

TEST(nothing_is_concluded_from_silence_while_check_ins_wait_to_be_read)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 12));
    step_with_backlog(&chief, 18);
    assert_false(chief_diagnosis(&chief)->is_final);
    assert_int_equal(chief.roster.counts[MEMBER_LOST], 0);

    run_until(&chief, 20);
    assert_true(chief_diagnosis(&chief)->is_final);
    assert_int_equal(chief.roster.members[2].state, MEMBER_LOST);
}

static bool sends_output(size_t members, size_t rank, Rollcall__V1__Kind kind)
{
    AUTO_ARENA struct arena arena = {0};
    struct placement placement = {.job = "bert", .rank = rank, .expected = members};
    struct workload workload;
    struct member member;
    workload_init(&workload);
    member_init(&member, &placement, &workload, 7, LOST_AFTER, SECOND);
    Finding *finding = message_new(OUR_TYPE(finding), &arena);
    finding->kind = kind;
    SET_TEXT(finding, line, "the error");
    SET_TEXT(finding, output, "the traceback");
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    evidence->findings = &finding;
    evidence->n_findings = 1;
    workload.evidence_revision = 1;
    kept_set(&workload.evidence, evidence);

    const Finding *sent =
        member_check_in(&member, CHANNEL_LONG_POLL, SECOND, &arena)->report->evidence->findings[0];
    assert_string_equal(sent->line, "the error");
    bool has_output = HAS(sent, output);
    member_free(&member);
    workload_free(&workload);
    return has_output;
}

TEST(in_a_large_job_only_the_first_victims_send_their_output)
{
    assert_false(sends_output(LARGE, MEMBERS_WITH_OUTPUT, KIND(PEER_LOST)));
    assert_true(sends_output(LARGE, MEMBERS_WITH_OUTPUT - 1, KIND(PEER_LOST)));
    assert_true(sends_output(LARGE, MEMBERS_WITH_OUTPUT, KIND(EXCEPTION)));
    assert_true(sends_output(LARGE_JOB_MEMBERS, MEMBERS_WITH_OUTPUT, KIND(PEER_LOST)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_failure_is_the_earliest_and_not_the_first_to_be_reported),
        cmocka_unit_test(a_lost_member_takes_the_blame_from_its_victim),
        cmocka_unit_test(the_grace_of_a_vanished_run_counts_towards_a_final_verdict),
        cmocka_unit_test(a_stopping_chief_blames_the_member_that_is_still_silent),
        cmocka_unit_test(a_replacement_with_an_outcome_gets_the_rank_once_it_is_free),
        cmocka_unit_test(the_failed_ranks_return_starts_a_new_attempt),
        cmocka_unit_test(a_live_rank_yields_only_to_its_own_restart),
        cmocka_unit_test(many_missing_ranks_are_named_as_ranges),
        cmocka_unit_test(a_member_backs_off_further_from_a_refusal_than_from_an_absent_chief),
        cmocka_unit_test(replies_in_a_large_job_share_the_words_for_who_is_missing),
        cmocka_unit_test(replies_in_a_small_job_say_exactly_who_is_missing),
        cmocka_unit_test(a_large_job_is_judged_a_few_times_while_all_fail),
        cmocka_unit_test(heartbeats_that_begin_together_in_a_large_job_end_in_groups),
        cmocka_unit_test(a_member_of_a_large_job_waits_longer_for_its_answer),
        cmocka_unit_test(nothing_is_concluded_from_silence_while_check_ins_wait_to_be_read),
        cmocka_unit_test(in_a_large_job_only_the_first_victims_send_their_output),
    };
    return cmocka_run_group_tests_name("roster", tests, NULL, NULL);
}
