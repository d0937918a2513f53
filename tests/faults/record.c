/*
 * Linked in with --wrap=diagnose, this appends to ./evidence.jsonl each inquiry whose verdict is
 * news. keep_evidence.py turns those files into the samples that tests/unit/test_replay.c reads.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/json_out.h"
#include "base/text.h"
#include "codec/codec.h"
#include "diagnosis/verdict.h"

Diagnosis *real_diagnose(const struct inquiry *inquiry,
                         struct arena *arena) __asm__("__real_diagnose");
Diagnosis *recording_diagnose(const struct inquiry *inquiry,
                              struct arena *arena) __asm__("__wrap_diagnose");

static void put(struct buf *out, const char *key, const Diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    json_out_key(out, key);
    codec_to_json(out, &diagnosis->base, STYLE_SPARSE);
}

Diagnosis *recording_diagnose(const struct inquiry *inquiry, struct arena *arena)
{
    static char *last_summary;
    Diagnosis *verdict = real_diagnose(inquiry, arena);
    if (text_equal(verdict->summary, last_summary))
        return verdict;
    replace_text(&last_summary, verdict->summary);
    AUTO_BUF struct buf line = {0};
    json_out_open(&line, '{');
    json_put_open(&line, "members", '[');
    for (size_t i = 0; i < inquiry->member_count; i++) {
        buf_puts(&line, i ? "," : "");
        AUTO_BUF struct buf member = {0};
        codec_to_json(&member, &inquiry->members[i]->base, STYLE_SPARSE);
        buf_puts(&line, buf_text(&member));
    }
    buf_putc(&line, ']');
    json_put_text(&line, "waiting_for", inquiry->waiting_for);
    json_put_bool(&line, "has_barrier", inquiry->has_barrier);
    json_put_bool(&line, "is_settled", inquiry->is_settled);
    put(&line, "previous", inquiry->previous);
    put(&line, "latest", inquiry->latest);
    put(&line, "stall", inquiry->stall);
    put(&line, "verdict", verdict);
    FILE *file = must(fopen("evidence.jsonl", "ae"));
    setvbuf(file, NULL, _IONBF, 0);
    buf_puts(&line, "}\n");
    fwrite(line.data, 1, line.size, file);
    fclose(file);
    return verdict;
}
