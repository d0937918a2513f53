/* A job's output. The findings are bounded, and the same however the input is cut. */
#include "base/text.h"
#include "codec/codec.h"
#include "diagnosis/verdict.h"
#include "evidence/logs/reader.h"
#include "fuzz.h"

static void require_text(const char *text, size_t limit)
{
    REQUIRE(!text || (strlen(text) <= limit && utf8_is_valid(text, strlen(text))));
}

static Evidence *read_in_pieces(const char *bytes, size_t size, size_t piece, struct arena *arena)
{
    struct log_reader *reader = log_reader_new();
    for (size_t at = 0; at < size; at += piece)
        log_reader_feed(reader, 0, bytes + at, size - at < piece ? size - at : piece, 0);
    log_reader_break(reader, 0, 0);
    Evidence *log = message_new(OUR_TYPE(evidence), arena);
    log->status = EVIDENCE_STATUS(LOGGED);
    log->findings = log_reader_findings(reader, arena, &log->n_findings);
    log_reader_free(reader);
    return log;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *whole = read_in_pieces((const char *)data, size, size + 1, &arena);
    Evidence *cut = read_in_pieces((const char *)data, size, size % 7 + 1, &arena);
    for (size_t i = 0; i < whole->n_findings; i++) {
        const Finding *finding = whole->findings[i];
        REQUIRE(finding->kind && finding->n_stack <= MAX_FRAMES);
        require_text(TEXT_OR_NULL(finding, line), MAX_LINE_BYTES);
        require_text(TEXT_OR_NULL(finding, output), MAX_OUTPUT_BYTES);
        for (size_t frame = 0; frame < finding->n_stack; frame++)
            require_text(finding->stack[frame], MAX_FRAME_BYTES);
    }

    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf second = {0};
    codec_to_json(&first, &whole->base, STYLE_RECORD);
    codec_to_json(&second, &cut->base, STYLE_RECORD);
    REQUIRE(text_equal(buf_text(&first), buf_text(&second)));

    struct inquiry inquiry = {.members = &whole, .member_count = 1, .is_settled = true};
    REQUIRE(*diagnose(&inquiry, &arena)->summary);
    return 0;
}
