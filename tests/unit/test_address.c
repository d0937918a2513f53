#include "unit.h"

#include "task/address/address.h"

static const struct address_inputs demo = {
    .run_id = "demo", .run_uuid = "0123456789abcdef", .namespace = "rl"};

static void expect_text(char *got, const char *expected)
{
    AUTO_FREE char *owned = got;
    assert_non_null(owned);
    assert_string_equal(owned, expected);
}

TEST(a_long_name_ends_in_a_digest)
{
    struct error err;
    struct address_lookup lookup = {
        .component = "trainer", .name = "trainer-controller-actor", .cell = "007"};
    expect_text(address_pool(&demo, &lookup, &err),
                "miles-ru-68021d793a43-trainer-controller-actor-7.miles-ru-68021d793a43-trainer-"
                "controller-actor.rl.svc.cluster.local:8000");
}

TEST(an_instance_shares_its_room_with_the_run_id)
{
    struct error err;
    struct address_lookup lookup = {.component = "inference",
                                    .instance = "abcdefghijklmnopqrstuvwxyz01"};
    AUTO_FREE char *longest = address_release(&demo, &lookup, &err);
    assert_int_equal(strlen(must(longest)), 53);

    lookup.instance = "abcdefghijklmnopqrstuvwxyz012";
    assert_null(address_release(&demo, &lookup, &err));
    assert_contains(err.detail, "instance: ");
}

TEST(checking_allows_what_is_missing)
{
    struct error err;
    struct address_inputs inputs = {0};
    assert_true(address_check(&inputs, &err));
    assert_null(address_book(&inputs, &err));
    assert_contains(err.detail, "--run-id");

    inputs.trainers = (const char *const[]){"a:x, b", "a"};
    inputs.trainer_count = 1;
    assert_true(address_check(&inputs, &err));
    inputs.trainer_count = 2;
    assert_false(address_check(&inputs, &err));
    assert_contains(err.detail, "twice");
}

TEST(the_run_id_is_read_back_from_a_release)
{
    expect_text(address_run_id_of_release("miles-run-demo-primary"), "demo");
    expect_text(address_run_id_of_release("miles-run-my-trainer-2-inference-a-b"), "my-trainer-2");
    expect_text(address_run_id_of_release("miles-run-all-all"), "all");
    const char *others[] = {NULL,         "demo-primary",  "miles-run-demo", "miles-run-all",
                            "miles-run-", "miles-run--all"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(address_run_id_of_release(others[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_name_ends_in_a_digest),
        cmocka_unit_test(an_instance_shares_its_room_with_the_run_id),
        cmocka_unit_test(checking_allows_what_is_missing),
        cmocka_unit_test(the_run_id_is_read_back_from_a_release),
    };
    return cmocka_run_group_tests_name("address", tests, NULL, NULL);
}
