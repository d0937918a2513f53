/* The chief's rules, on a clock of the test's own. */
#include "unit.h"

#include "roster/chief.h"

#define AUTO_CHIEF __attribute__((cleanup(chief_free)))
#define LOST_AFTER (15 * SECOND)

static struct error err;

static struct check_in present(const struct chief *chief, size_t rank)
{
    return (struct check_in){.job = "bert",
                             .expected = chief->roster.expected,
                             .rank = rank,
                             .instance = rank + 1,
                             .pod_fingerprint = rank + 1,
                             .state = MEMBER_PRESENT,
                             .first_failure.rank = NO_RANK};
}

static struct check_in failed(const struct chief *chief, size_t rank, uint64_t ago)
{
    struct check_in check_in = present(chief, rank);
    check_in.state = MEMBER_FAILED;
    check_in.exit_status.exit_code = 1;
    check_in.ended_ago = ago;
    return check_in;
}

static bool send_at(struct chief *chief, struct check_in check_in, uint64_t second)
{
    return chief_check_in(chief, &check_in, "10.0.0.1", second * SECOND, &err);
}

static void gather(struct chief *chief, size_t count)
{
    chief_init(chief, "bert", count, 99, LOST_AFTER);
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
    chief_note_drop(&chief, 2, true, 5 * SECOND);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 6));
    assert_int_equal(chief_suspect(&chief), 2);
    assert_int_equal(chief_expire(&chief, 19 * SECOND), 5 * SECOND + LOST_AFTER);
    assert_int_equal(chief.roster.first_failure.rank, 1);

    chief_expire(&chief, 20 * SECOND);
    assert_int_equal(chief.roster.members[2].state, MEMBER_LOST);
    assert_int_equal(chief.roster.first_failure.rank, 2);
}

static void assert_caveat(const struct chief *chief, const char *part)
{
    AUTO_BUF struct buf caveat = {0};
    chief_describe_caveat(&caveat, chief);
    assert_contains(buf_text(&caveat), part);
    assert_true(*part || !caveat.size);
}

TEST(a_stopping_chief_blames_the_member_that_is_still_silent)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 3);
    chief_note_drop(&chief, 2, true, 5 * SECOND);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 6));
    chief_conclude(&chief);
    assert_int_equal(chief.roster.first_failure.rank, 2);
}

TEST(a_member_that_left_or_restarted_before_the_failure_is_suspected)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 4);
    struct check_in goodbye = present(&chief, 3), restarted = present(&chief, 2);
    goodbye.state = MEMBER_LEFT;
    restarted.instance = 50;
    assert_true(send_at(&chief, goodbye, 4) && send_at(&chief, failed(&chief, 1, 0), 6));
    assert_caveat(&chief, "Rank 3 had left");
    chief_note_drop(&chief, 2, true, 5 * SECOND);
    assert_true(send_at(&chief, restarted, 7));
    assert_caveat(&chief, "Rank 2 had gone silent");
}

TEST(work_that_outlived_an_attempt_may_be_its_victim)
{
    for (size_t next_to_fail = 1; next_to_fail <= 2; next_to_fail++) {
        AUTO_CHIEF struct chief chief;
        gather(&chief, 3);
        struct check_in again = present(&chief, 2), last = failed(&chief, next_to_fail, 0);
        again.work_generation = 1;
        last.work_generation = next_to_fail == 2;
        assert_true(send_at(&chief, failed(&chief, 2, 0), 2) && send_at(&chief, again, 3));
        assert_true(send_at(&chief, last, 600));
        assert_int_equal(chief.roster.first_failure.rank, next_to_fail);
        assert_caveat(&chief, next_to_fail == 1 ? "the cause: Rank 2 exited with code 1" : "");
    }
}

TEST(a_replacement_with_an_outcome_gets_the_rank_once_it_is_free)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 2);
    struct check_in done = present(&chief, 1);
    done.instance = done.pod_fingerprint = 50;
    done.state = MEMBER_FINISHED;
    assert_false(send_at(&chief, done, 2));
    chief_expire(&chief, SECOND + LOST_AFTER);
    assert_true(send_at(&chief, done, 17));
    assert_true(roster_is_complete(&chief.roster));
}

TEST(the_failed_ranks_return_starts_a_new_attempt)
{
    AUTO_CHIEF struct chief chief;
    gather(&chief, 2);
    assert_true(send_at(&chief, failed(&chief, 1, 0), 2));
    struct check_in replacement = present(&chief, 1);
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
    struct check_in twin = present(&chief, 1), stranger = twin;
    twin.instance = 50;
    stranger.instance = stranger.pod_fingerprint = 60;
    assert_false(send_at(&chief, twin, 2));
    chief_note_drop(&chief, 1, true, 3 * SECOND);
    assert_false(send_at(&chief, stranger, 4));
    assert_contains(err.detail, "already held");
    assert_true(send_at(&chief, twin, 4));
    assert_int_equal(chief.roster.attempt, 1);
}

TEST(many_missing_ranks_are_named_as_ranges)
{
    AUTO_CHIEF struct chief chief;
    chief_init(&chief, "bert", 1000, 99, LOST_AFTER);
    for (size_t rank = 0; rank < 900; rank++)
        assert_true(rank == 17 || send_at(&chief, present(&chief, rank), 1));
    assert_string_equal(chief_missing_text(&chief),
                        "899 of 1000 here; ranks 17, 900-999 not checked in");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_failure_is_the_earliest_and_not_the_first_to_be_reported),
        cmocka_unit_test(a_lost_member_takes_the_blame_from_its_victim),
        cmocka_unit_test(a_stopping_chief_blames_the_member_that_is_still_silent),
        cmocka_unit_test(a_member_that_left_or_restarted_before_the_failure_is_suspected),
        cmocka_unit_test(work_that_outlived_an_attempt_may_be_its_victim),
        cmocka_unit_test(a_replacement_with_an_outcome_gets_the_rank_once_it_is_free),
        cmocka_unit_test(the_failed_ranks_return_starts_a_new_attempt),
        cmocka_unit_test(a_live_rank_yields_only_to_its_own_restart),
        cmocka_unit_test(many_missing_ranks_are_named_as_ranges),
    };
    return cmocka_run_group_tests_name("roster", tests, NULL, NULL);
}
