#include "base/buf.h"
#include "codec/codec.h"
#include "evidence/logs/reader.h"
#include "unit.h"

#define TRACEBACK "Traceback (most recent call last):\n  File \"/a/train.py\", line 7, in step\n"

static Evidence *read_log(const char *text, size_t piece, struct arena *arena)
{
    struct log_reader *reader = log_reader_new();
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        log_reader_feed(reader, 0, text + at, size - at < piece ? size - at : piece, 0);
    log_reader_break(reader, 0, 0);
    Evidence *log = message_new(OUR_TYPE(evidence), arena);
    log->findings = log_reader_findings(reader, arena, &log->n_findings);
    log_reader_free(reader);
    return log;
}

TEST(cutting_the_input_differently_changes_nothing)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = arena_printf(
        &arena, "%09000d" TRACEBACK "\033[31mKeyError: é\033[0m\r\n[rank2]: OSError: %06000d", 1,
        2);
    AUTO_BUF struct buf whole = {0};
    codec_to_json(&whole, &read_log(text, strlen(text), &arena)->base, STYLE_RECORD);
    assert_contains(buf_text(&whole), "train.py:7 in step");
    for (size_t piece = 1; piece < 9000; piece = piece * 2 + 1) {
        AUTO_BUF struct buf cut = {0};
        codec_to_json(&cut, &read_log(text, piece, &arena)->base, STYLE_RECORD);
        assert_string_equal(buf_text(&cut), buf_text(&whole));
    }
}

TEST(an_error_is_found_at_once_and_survived_later)
{
    AUTO_ARENA struct arena arena = {0};
    struct log_reader *reader = log_reader_new();
    const char *error = TRACEBACK "KeyError: 1\n", *step = "step 5 loss 2.1\n";
    size_t count;
    log_reader_feed(reader, 1, error, strlen(error), 42);
    Finding **findings = log_reader_findings(reader, &arena, &count);
    assert_true(count == 1 && findings[0]->time_ns == 42 && !findings[0]->was_survived);

    uint64_t revision = log_reader_revision(reader);
    log_reader_feed(reader, 0, step, strlen(step), 43);
    assert_true(log_reader_revision(reader) > revision);
    assert_true(log_reader_findings(reader, &arena, &count)[0]->was_survived);
    log_reader_free(reader);
}

TEST(a_process_that_its_launcher_ended_is_a_reaction)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *log = read_log("Sending process 71 closing signal SIGTERM\n"
                             "failed (exitcode: -9) local_rank: 1 (pid: 72) of binary: python\n",
                             64, &arena);
    assert_int_equal(log->n_findings, 2);
    const Finding *stopped = log->findings[0], *killed = log->findings[1];
    assert_true(stopped->is_reaction && stopped->has_ended && stopped->pid == 71);
    assert_true(killed->kind == KIND(KILLED) && killed->signal == 9 && killed->local_rank == 1);
}

TEST(only_the_first_few_of_a_kind_keep_their_output)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf text = {0};
    for (int rank = 0; rank < 16384; rank++)
        buf_printf(&text, "[rank%d]: RuntimeError: Connection closed by peer\n", rank);
    Evidence *log = read_log(buf_text(&text), 4096, &arena);
    size_t with_output = 0;
    for (size_t i = 0; i < log->n_findings; i++)
        with_output += HAS(log->findings[i], output);
    assert_int_equal(log->n_findings, 16384);
    assert_in_range(with_output, 1, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cutting_the_input_differently_changes_nothing),
        cmocka_unit_test(an_error_is_found_at_once_and_survived_later),
        cmocka_unit_test(a_process_that_its_launcher_ended_is_a_reaction),
        cmocka_unit_test(only_the_first_few_of_a_kind_keep_their_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
