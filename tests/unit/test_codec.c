#include "unit.h"

#include "base/json_in.h"
#include "codec/codec.h"
#include "codec/wire.h"

static void *read_json(struct decoder *decoder, const MessageType *type, const char *text,
                       struct error *err)
{
    json_auto_t *json = json_in_parse(text, strlen(text), err);
    assert_non_null(json);
    return codec_from_json(decoder, type, STYLE_RECORD, json, err);
}

TEST(each_style_spells_a_record_its_own_way)
{
    static const struct {
        enum json_style style;
        const char *part;
    } cases[] = {
        {STYLE_RECORD, "\"job_id\":\"0a0b\""},
        {STYLE_EXPORT, "\"job_id\":\"Cgs=\""},
        {STYLE_RECORD, "\"start_time_ns\":1798193029123456789"},
        {STYLE_EXPORT, "\"start_time_ns\":\"1798193029123456789\""},
        {STYLE_RECORD, "\"num_workers\":[2,4]"},
        {STYLE_EXPORT, "\"num_workers_range\":{\"min\":2,\"max\":4}"},
        {STYLE_SUMMARY, "\"status_detail\":\"secret\""},
        {STYLE_PUBLIC, "\"status_detail\":null"},
    };
    AUTO_ARENA struct arena arena = {0};
    struct error err;
    const ProtobufCMessage *run = read_json(
        &(struct decoder){.arena = &arena}, RUN_TYPE,
        "{\"job_id\": \"0A0B\", \"start_time_ns\": 1798193029123456789, \"status_detail\": "
        "\"secret\", \"run_settings\": {\"scaling_config\": {\"num_workers\": [2, 4]}}}",
        &err);
    size_t charged_bytes;
    assert_true(codec_charge(run, &charged_bytes, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf out = {0};
        codec_to_json(&out, run, cases[i].style);
        assert_contains(buf_text(&out), cases[i].part);
        assert_true(out.size <= charged_bytes);
    }
}

TEST(an_error_names_the_path_of_its_field)
{
    static const char *const cases[][2] = {
        {"{\"workers\": [{}, {\"actor_id\": \"abc\"}]}", "workers[1].actor_id"},
        {"{\"workers\": [{\"gpu_ids\": [0, \"x\"]}]}", "workers[0].gpu_ids[1]"},
        {"{\"workers\": [{\"pid\": 2147483648}]}", "workers[0].pid"},
        {"{\"status\": \"NAPPING\"}", "status"},
        {"{\"colour\": 1}", "colour"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct error err;
        assert_null(read_json(&(struct decoder){.arena = &arena}, ATTEMPT_TYPE, cases[i][0], &err));
        assert_int_equal(err.kind, ERR_MALFORMED);
        assert_contains(err.detail, cases[i][1]);
    }
}

TEST(an_import_skips_and_counts_what_a_newer_ray_added)
{
    AUTO_ARENA struct arena arena = {0};
    struct decoder decoder = {.arena = &arena, .skips_unknown = true};
    struct error err;
    const RunRecord *run = read_json(&decoder, RUN_TYPE, "{\"id\": \"r\", \"colour\": 1}", &err);
    assert_string_equal(run->id, "r");

    AUTO_BUF struct buf bytes = {0};
    wire_add_tag(&bytes, 999, WIRE_VARINT);
    wire_add_varint(&bytes, 1);
    assert_non_null(codec_from_bytes(&decoder, RUN_TYPE, bytes.data, bytes.size, &err));
    assert_int_equal(decoder.skipped, 2);
}

TEST(varints_round_trip_and_a_cut_one_is_refused)
{
    for (int shift = 0; shift < 64; shift++) {
        AUTO_BUF struct buf bytes = {0};
        wire_add_tag(&bytes, 300, WIRE_VARINT);
        wire_add_varint(&bytes, UINT64_MAX >> shift);
        const uint8_t *start = (const uint8_t *)bytes.data;
        struct wire_field field;
        struct error err;
        assert_true(wire_read(&(struct wire_reader){start, start + bytes.size}, &field, &err));
        assert_int_equal(field.number, 300);
        assert_int_equal(field.varint, UINT64_MAX >> shift);
        assert_false(wire_read(&(struct wire_reader){start, start + bytes.size - 1}, &field, &err));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_style_spells_a_record_its_own_way),
        cmocka_unit_test(an_error_names_the_path_of_its_field),
        cmocka_unit_test(an_import_skips_and_counts_what_a_newer_ray_added),
        cmocka_unit_test(varints_round_trip_and_a_cut_one_is_refused),
    };
    return cmocka_run_group_tests_name("codec", tests, NULL, NULL);
}
