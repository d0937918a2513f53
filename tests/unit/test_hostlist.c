#include "unit.h"

#include "base/buf.h"
#include "base/limits.h"
#include "task/hostlist.h"

static void expect(const char *text, const char *hosts)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf joined = {0};
    struct host_list list;
    struct error err;
    assert_true(hostlist_expand(text, &arena, &list, &err));
    for (size_t i = 0; i < list.count; i++)
        buf_printf(&joined, "%s%s", i ? " " : "", list.hosts[i]);
    assert_string_equal(buf_text(&joined), hosts);
}

static void expect_refusal(const char *text, const char *reason)
{
    struct arena arena = {0};
    struct host_list list;
    struct error err;
    assert_false(hostlist_expand(text, &arena, &list, &err));
    assert_contains(err.detail, reason);
    assert_null(arena.blocks);
}

TEST(padding_comes_from_the_lower_bound)
{
    expect("a[8-010]", "a8 a9 a10");
    expect("a[001-2,99-100]", "a001 a002 a99 a100");
}

TEST(order_and_repeats_are_kept)
{
    expect("b,a[2,1] b,,", "b a2 a1 b");
}

TEST(several_brackets_and_a_suffix)
{
    expect("r[1-2]n[1,3]-ib", "r1n1-ib r1n3-ib r2n1-ib r2n3-ib");
    expect("[1-2][3-4][5-6]", "135 136 235 236 145 146 245 246");
}

TEST(malformed_lists_are_refused)
{
    expect_refusal("a[1-2", "closing bracket");
    expect_refusal("a[2-1]", "rising");
    expect_refusal(",", "at least one");
    const char *others[] = {"a[]",  "a[1,]",    "a[1-]",
                            "a[x]", "a[1[2]]",  "a]",
                            "a;b",  "a[1-2-3]", "a[99999999999999999999]"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        expect_refusal(others[i], "expected");
}

TEST(a_list_that_is_too_long_is_never_expanded)
{
    expect_refusal("a[0-65536]", "65536");
    expect_refusal("a[0-65535],b", "65536");
    expect_refusal("a[1-65536]b[1-65536]c[1-65536]d[1-65536]", "65536");
    expect_refusal("a[0-999999999999999999]", "65536");

    AUTO_ARENA struct arena arena = {0};
    struct host_list list;
    struct error err;
    assert_true(hostlist_expand("a[1-256]b[1-256]", &arena, &list, &err));
    assert_int_equal(list.count, MAX_HOSTS);
    assert_string_equal(list.hosts[MAX_HOSTS - 1], "a256b256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_comes_from_the_lower_bound),
        cmocka_unit_test(order_and_repeats_are_kept),
        cmocka_unit_test(several_brackets_and_a_suffix),
        cmocka_unit_test(malformed_lists_are_refused),
        cmocka_unit_test(a_list_that_is_too_long_is_never_expanded),
    };
    return cmocka_run_group_tests_name("hostlist", tests, NULL, NULL);
}
