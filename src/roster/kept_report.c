#include "roster/kept_report.h"

#include <stdlib.h>

#include "base/text.h"
#include "evidence/logs/reader.h"

static void read_detail(struct kept_report *report, const char *detail, uint64_t time_ns)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    struct log_reader *reader = log_reader_new();
    log_reader_feed(reader, 0, detail, strlen(detail), time_ns);
    log_reader_break(reader, 0, time_ns);
    evidence->findings = log_reader_findings(reader, &arena, &evidence->n_findings);
    log_reader_free(reader);

    evidence_trim(evidence, 0);
    kept_set(&report->evidence, evidence);
}

/* Someone chose these words, so a single line is worth repeating even if it is no known error. */
static char *remark_of(const char *detail)
{
    AUTO_FREE char *copy = xstrdup(detail);
    char *text = text_trim(copy);
    return *text && !strchr(text, '\n') && strlen(text) <= 2 * MAX_LINE_BYTES ? xstrdup(text)
                                                                              : NULL;
}

void kept_report_end(struct kept_report *report, struct exit_status status, const char *detail,
                     bool has_started, uint64_t time_ns)
{
    report->has_ended = true;
    report->never_started = !has_started;
    report->exit_status = status;
    report->time_ns = time_ns;
    replace_text(&report->remark, NULL);
    replace_text(&report->last_output, NULL);
    if (!detail || !status.exit_code)
        return;
    bool is_output = has_started && status.exit_code != NO_CODE;
    if (!is_output || !report->evidence.message)
        report->remark = remark_of(detail);
    if (is_output)
        report->last_output = xstrdup(utf8_tail(detail, MAX_OUTPUT_BYTES));
    if (is_output && !report->evidence.message)
        read_detail(report, detail, time_ns);
}

void kept_report_clear(struct kept_report *report)
{
    kept_set(&report->evidence, NULL);
    free(report->remark);
    free(report->last_output);
    *report = (struct kept_report){0};
}

bool kept_report_is_failure(const struct kept_report *report)
{
    return report->has_ended && report->exit_status.exit_code;
}

Evidence *kept_report_to_evidence(const struct kept_report *report, const struct roster *roster,
                                  size_t rank, bool is_process, struct arena *arena)
{
    Evidence *evidence = message_new(OUR_TYPE(evidence), arena);
    if (report->evidence.message)
        *evidence = *(const Evidence *)report->evidence.message;
    bool has_code = report->has_ended && report->exit_status.exit_code != NO_CODE;
    evidence->status = has_code ? EVIDENCE_STATUS(ENDED) : EVIDENCE_STATUS(GONE);
    evidence->ended_ns = report->time_ns;
    evidence->never_started = report->never_started;
    evidence->is_survivor = false;
    SET(evidence, member, (uint32_t)rank);
    SET_IF(evidence, rank, is_process, (uint32_t)rank);
    SET_IF(evidence, exit_code, has_code, has_code ? report->exit_status.exit_code : 0);
    SET_IF(evidence, signal, report->exit_status.signal, report->exit_status.signal);
    SET_TEXT(evidence, host, roster->members[rank].host);
    SET_TEXT(evidence, node, roster->members[rank].node);
    SET_TEXT(evidence, last_output, report->last_output);
    SET_TEXT(evidence, remark, report->remark);
    return evidence;
}
