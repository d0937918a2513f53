#include "roster/fate.h"

#include <stdlib.h>

#include "base/text.h"
#include "evidence/logs/reader.h"

static void read_detail(struct fate *fate, const char *detail, uint64_t time_ns)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    struct log_reader *reader = log_reader_new();
    log_reader_feed(reader, 0, detail, strlen(detail), time_ns);
    log_reader_break(reader, 0, time_ns);
    evidence->findings = log_reader_findings(reader, &arena, &evidence->n_findings);
    log_reader_free(reader);

    evidence_trim(evidence);
    kept_set(&fate->evidence, evidence);
}

/* Someone chose these words, so a single line is worth repeating even if it is no known error. */
static char *remark_of(const char *detail)
{
    AUTO_FREE char *copy = xstrdup(detail);
    char *text = text_trim(copy);
    return *text && !strchr(text, '\n') && strlen(text) <= 2 * MAX_LINE_BYTES ? xstrdup(text)
                                                                              : NULL;
}

void fate_end(struct fate *fate, struct exit_status status, const char *detail, bool has_started,
              uint64_t time_ns)
{
    fate->has_ended = true;
    fate->never_started = !has_started;
    fate->exit_status = status;
    fate->time_ns = time_ns;
    replace_text(&fate->remark, NULL);
    replace_text(&fate->last_output, NULL);
    if (!detail || !status.exit_code)
        return;
    bool is_output = has_started && status.exit_code != NO_CODE;
    if (!is_output || !fate->evidence.message)
        fate->remark = remark_of(detail);
    if (is_output)
        fate->last_output = xstrdup(utf8_tail(detail, MAX_OUTPUT_BYTES));
    if (is_output && !fate->evidence.message)
        read_detail(fate, detail, time_ns);
}

void fate_clear(struct fate *fate)
{
    kept_set(&fate->evidence, NULL);
    free(fate->remark);
    free(fate->last_output);
    *fate = (struct fate){0};
}

bool fate_is_failure(const struct fate *fate)
{
    return fate->has_ended && fate->exit_status.exit_code;
}

Evidence *fate_to_evidence(const struct fate *fate, const struct roster *roster, size_t rank,
                           bool is_process, struct arena *arena)
{
    Evidence *evidence = message_new(OUR_TYPE(evidence), arena);
    if (fate->evidence.message)
        *evidence = *(const Evidence *)fate->evidence.message;
    bool has_code = fate->has_ended && fate->exit_status.exit_code != NO_CODE;
    evidence->status = has_code ? EVIDENCE_STATUS(ENDED) : EVIDENCE_STATUS(GONE);
    evidence->ended_ns = fate->time_ns;
    evidence->never_started = fate->never_started;
    evidence->is_survivor = false;
    SET(evidence, member, (uint32_t)rank);
    SET_IF(evidence, rank, is_process, (uint32_t)rank);
    SET_IF(evidence, exit_code, has_code, has_code ? fate->exit_status.exit_code : 0);
    SET_IF(evidence, signal, fate->exit_status.signal, fate->exit_status.signal);
    SET_TEXT(evidence, host, roster->members[rank].host);
    SET_TEXT(evidence, node, roster->members[rank].node);
    SET_TEXT(evidence, last_output, fate->last_output);
    SET_TEXT(evidence, remark, fate->remark);
    return evidence;
}
