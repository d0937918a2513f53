#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/text.h"

static json_t *parse(const char *text, struct error *err)
{
    return json_in_parse(text, strlen(text), err);
}

TEST(doubles_print_as_python_prints_them)
{
    static const char *const cases[] = {
        "0.1",    "-0.0",  "10.0",  "0.0003", "1e-08", "1.7976931348623157e+308",
        "5e-324", "1e+16", "1e+30", "inf",    "-inf",  "0.3333333333333333",
        "0.25",   "nan",   "1e-05", "123.456"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf out = {0};
        buf_add_double(&out, strtod(cases[i], NULL));
        assert_string_equal(buf_text(&out), cases[i]);
    }
}

TEST(a_decimal_of_up_to_15_digits_reads_back_as_it_was_written)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 100000; i++) {
        double scale = 1e-3;
        for (int places = i % 17; places > 0; places--)
            scale *= 10;
        AUTO_FREE char *written = xasprintf("%.*g", 1 + i % 15, erand48(seed) * scale);
        AUTO_BUF struct buf out = {0};
        buf_add_double(&out, strtod(written, NULL));
        assert_true(strtod(buf_text(&out), NULL) == strtod(written, NULL));
        if (strchr(written, '.') && !strchr(written, '+'))
            assert_string_equal(buf_text(&out), written);
    }
}

TEST(json_that_jansson_refuses_is_respelled)
{
    static const char *const cases[][2] = {
        {"\xEF\xBB\xBF[1,\r\n2]", "[1,2]"},
        {"[NaN,Infinity,-Infinity,1e999,\"NaN\"]", "[\"nan\",\"inf\",\"-inf\",\"inf\",\"NaN\"]"},
        {"{\"a\\u0000\":\"\\ud800x\xFF\"}",
         "{\"a" UTF8_REPLACEMENT "\":\"" UTF8_REPLACEMENT "x" UTF8_REPLACEMENT "\"}"},
        {"[\"\\ud83d\\ude00\",\"\\\\u0000\"]", "[\"\xF0\x9F\x98\x80\",\"\\\\u0000\"]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        json_auto_t *value = parse(cases[i][0], &err);
        AUTO_BUF struct buf out = {0};
        json_out_value(&out, value);
        assert_string_equal(buf_text(&out), cases[i][1]);
    }
}

TEST(big_integers_keep_every_digit)
{
    struct error err;
    json_auto_t *list = parse("[18446744073709551615, 18446744073709551616, 1.8e18]", &err);
    uint64_t number;
    double real;
    assert_true(json_in_uint(json_array_get(list, 0), UINT64_MAX, &number));
    assert_true(number == UINT64_MAX);
    assert_null(json_in_text(json_array_get(list, 0)));
    assert_false(json_in_uint(json_array_get(list, 1), UINT64_MAX, &number));
    assert_true(json_in_double(json_array_get(list, 1), &real) && real == 0x1p64);
    assert_false(json_in_uint(json_array_get(list, 2), UINT64_MAX, &number));
}

TEST(deep_json_is_refused)
{
    char text[MAX_JSON_DEPTH + 2] = {0};
    memset(text, '[', MAX_JSON_DEPTH + 1);
    struct error err;
    assert_null(parse(text, &err));
    assert_contains(err.detail, "levels deep");
}

TEST(durations)
{
    struct error err;
    uint64_t length;
    assert_true(duration_parse("500ms", &length, &err) && length == 500 * MILLISECOND);
    assert_true(duration_parse("1.5m", &length, &err) && length == 90 * SECOND);
    assert_true(duration_parse("30", &length, &err) && length == 30 * SECOND);
    static const char *const bad[] = {"", "s", "-1s", "1e3", "0x10", "inf", "5 s", "99999999h"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(duration_parse(bad[i], &length, &err));
}

TEST(endpoints)
{
    struct error err;
    struct endpoint at;
    assert_true(endpoint_parse("[::1]:80", &at, &err) && at.port == 80);
    assert_string_equal(at.host, "::1");
    assert_true(endpoint_parse("fd00::7", &at, &err) && at.port == -1);
    assert_true(endpoint_parse(":7655", &at, &err) && !*at.host);
    static const char *const bad[] = {"", "a:", "a:65536", "tcp://a:1", "[::1", "[a]:1", "a b:1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(endpoint_parse(bad[i], &at, &err));
}

TEST(base64_round_trips_at_every_padding)
{
    for (size_t size = 0; size < 7; size++) {
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf bytes = {0};
        base64_encode(&text, "\xFF\x00\xFB\x10\x7F\x80", size);
        assert_true(base64_decode(&bytes, buf_text(&text)));
        assert_int_equal(bytes.size, size);
        assert_memory_equal(buf_text(&bytes), "\xFF\x00\xFB\x10\x7F\x80", size);
    }
}

TEST(printable_text_cannot_steer_a_terminal)
{
    AUTO_BUF struct buf out = {0};
    buf_add_printable(&out, "a\n\x1b[2J\xC2\x9B\xC3\xA9");
    assert_string_equal(buf_text(&out), "a\\n\\x1b[2J\\xc2\\x9b\xC3\xA9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_print_as_python_prints_them),
        cmocka_unit_test(a_decimal_of_up_to_15_digits_reads_back_as_it_was_written),
        cmocka_unit_test(json_that_jansson_refuses_is_respelled),
        cmocka_unit_test(big_integers_keep_every_digit),
        cmocka_unit_test(deep_json_is_refused),
        cmocka_unit_test(durations),
        cmocka_unit_test(endpoints),
        cmocka_unit_test(base64_round_trips_at_every_padding),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
    };
    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
