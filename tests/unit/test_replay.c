/* The verdict, on evidence that was recorded from real faults. `make record-faults` renews it. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/codec.h"
#include "diagnosis/verdict.h"

static void *message_at(json_t *json, const MessageType *type, struct arena *arena)
{
    struct error err;
    void *message = json ? own_json_read(type, json, arena, &err) : NULL;
    assert_true(message || !json);
    return message;
}

static void add_group(struct buf *out, const Group *group, struct arena *arena)
{
    if (group)
        buf_printf(out, "; %s %s", enum_word(OUR_TYPE(kind), (int)group->kind, arena),
                   HAS(group, ranks) ? group->ranks : "?");
}

static bool has_same_verdict(json_t *sample)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *given = json_object_get(sample, "members");
    Evidence **members = arena_array(&arena, json_array_size(given), sizeof *members);
    for (size_t i = 0; i < json_array_size(given); i++)
        members[i] = message_at(json_array_get(given, i), OUR_TYPE(evidence), &arena);
    const MessageType *earlier = OUR_TYPE(diagnosis);
    struct inquiry inquiry = {
        .members = members,
        .member_count = json_array_size(given),
        .waiting_for = json_string_value(json_object_get(sample, "waiting_for")),
        .previous = message_at(json_object_get(sample, "previous"), earlier, &arena),
        .latest = message_at(json_object_get(sample, "latest"), earlier, &arena),
        .stall = message_at(json_object_get(sample, "stall"), earlier, &arena),
        .has_barrier = json_is_true(json_object_get(sample, "has_barrier")),
        .is_settled = json_is_true(json_object_get(sample, "is_settled"))};
    const Diagnosis *verdict = diagnose(&inquiry, &arena);

    AUTO_BUF struct buf outline = {0};
    buf_puts(&outline, enum_word(OUR_TYPE(diagnosis__state), (int)verdict->state, &arena));
    add_group(&outline, verdict->cause, &arena);
    for (size_t i = 0; i < verdict->n_others; i++)
        add_group(&outline, verdict->others[i], &arena);
    const char *recorded = json_string_value(json_object_get(sample, "verdict"));
    if (strcmp(buf_text(&outline), recorded) == 0)
        return true;
    print_message("%s: was \"%s\", and is \"%s\"\n",
                  json_string_value(json_object_get(sample, "case")), recorded, buf_text(&outline));
    return false;
}

TEST(recorded_evidence_gives_the_recorded_verdict)
{
    FILE *file = must(fopen("tests/vectors/evidence.jsonl", "re"));
    size_t count = 0, same = 0;
    for (json_t *sample; (sample = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
        same += has_same_verdict(sample);
        json_decref(sample);
    }
    assert_true(feof(file) && count);
    fclose(file);
    assert_int_equal(same, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recorded_evidence_gives_the_recorded_verdict),
    };
    return cmocka_run_group_tests_name("replay", tests, NULL, NULL);
}
