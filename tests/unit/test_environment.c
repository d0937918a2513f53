#include "unit.h"

#include "base/json_out.h"
#include "base/text.h"
#include "task/environment.h"

#define BOM "\xEF\xBB\xBF"
#define BYTES(literal) literal, sizeof(literal) - 1

typedef json_t *parser(const char *text, size_t size, struct error *err);

static void expect(parser *parse, const char *text, size_t size, const char *json)
{
    struct error err = {0};
    json_auto_t *parsed = parse(text, size, &err);
    assert_string_equal(err.detail, "");
    AUTO_BUF struct buf out = {0};
    json_out_value(&out, parsed);
    assert_string_equal(buf_text(&out), json);
}

static void expect_refusal(parser *parse, const char *text, size_t size, const char *reason)
{
    struct error err;
    assert_null(parse(text, size, &err));
    assert_contains(err.detail, reason);
    assert_null(strstr(err.detail, "secret"));
}

TEST(only_what_detection_reads_is_kept)
{
    char *variables[] = {"HF_TOKEN=secret", "SLURM_JWT=secret", "RANK= 3\r", "WORLD_SIZE= ",
                         "VC_A_B_NUM=2",    "HOSTNAME",         NULL};
    json_auto_t *kept = environment_from_process(variables);
    json_auto_t *expected = json_pack("{ss ss}", "RANK", "3", "VC_A_B_NUM", "2");
    assert_true(json_equal(kept, expected));
}

TEST(env_0_holds_anything)
{
    expect(environment_parse,
           BYTES(BOM "RANK=1\0BASH_FUNC_f%%=() "
                     "{\nRANK=9\n}\0\xFF=\xFE\0SKYPILOT_NODE_IPS=a\nb\n\0JOB_NAME=\xFF\0\n"),
           "{\"RANK\":\"1\",\"SKYPILOT_NODE_IPS\":\"a\\nb\",\"JOB_NAME\":\"" UTF8_REPLACEMENT
           "\"}");
}

TEST(plain_env_is_taken_only_if_every_line_is_a_variable)
{
    expect(environment_parse, BYTES("RANK=1\r\nmy.key=x\r\n\r\nWORLD_SIZE=2"),
           "{\"RANK\":\"1\",\"WORLD_SIZE\":\"2\"}");
    expect_refusal(environment_parse, BYTES("KEY=a\nsecret\n"), "line 2");
    expect_refusal(environment_parse, BYTES("BASH_FUNC_f%%=() {\nRANK=9\n}\n"), "env -0");
    expect_refusal(environment_parse, BYTES("A=1\0secret\0"), "entry 2");
    expect_refusal(environment_parse, BYTES("KEY=secretRANK=1"), "--data-binary");
    expect_refusal(environment_parse, BYTES("KEY=secret\rRANK=1\r"), "--data-binary");
    expect_refusal(environment_parse, BYTES(" \n"), "empty");
}

TEST(json_may_give_numbers)
{
    expect(environment_parse,
           BYTES(" {\"RANK\": 1, \"WORLD_SIZE\": 2.0, \"HOSTNAME\": null, \"X\": []}"),
           "{\"RANK\":\"1\",\"WORLD_SIZE\":\"2\"}");
    expect_refusal(environment_parse, BYTES("{\"RANK\": [1]}"), "RANK: expected a string");
    expect_refusal(environment_parse, BYTES("[]"), "an object");
}

TEST(labels_are_go_strings)
{
    expect(labels_parse,
           BYTES(BOM "a/b=\"x=y\"\r\n\r\nc=\"\\\"\\\\\\n\\x41\\101\\u00e9\\U0001F600\"\nd=\"\""),
           "{\"a/b\":\"x=y\",\"c\":\"\\\"\\\\\\nAA\xC3\xA9\xF0\x9F\x98\x80\",\"d\":\"\"}");
    expect(labels_parse, BYTES(""), "{}");
    const char *bad[] = {"a",      "a=b",       "=\"b\"",      "a=\"b",      "a=\"b\"c",
                         "a=\"\\", "a=\"\\q\"", "a=\"\\u12\"", "a=\"\\777\""};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        AUTO_FREE char *text = xasprintf("ok=\"1\"\n%s", bad[i]);
        expect_refusal(labels_parse, text, strlen(text), "line 2");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_detection_reads_is_kept),
        cmocka_unit_test(env_0_holds_anything),
        cmocka_unit_test(plain_env_is_taken_only_if_every_line_is_a_variable),
        cmocka_unit_test(json_may_give_numbers),
        cmocka_unit_test(labels_are_go_strings),
    };
    return cmocka_run_group_tests_name("environment", tests, NULL, NULL);
}
