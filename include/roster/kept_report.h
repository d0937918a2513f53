/* A member's report as the chief keeps it for an attempt, and the evidence that it makes. */
#pragma once

#include "diagnosis/evidence.h"
#include "roster/roster.h"

struct kept_report {
    struct kept evidence; /* what `rollcall run` sent, or what an exit's detail says */
    bool has_ended, never_started;
    struct exit_status exit_status; /* NO_CODE if it vanished */
    uint64_t time_ns, command;
    char *remark, *last_output;
};

/* `detail` may be NULL. It is read for errors unless there is evidence already. */
void kept_report_end(struct kept_report *report, struct exit_status status, const char *detail,
                     bool has_started, uint64_t time_ns);

void kept_report_clear(struct kept_report *report);

bool kept_report_is_failure(const struct kept_report *report);

/* The status is ENDED or GONE if it has ended, and otherwise for the caller to set. */
Evidence *kept_report_to_evidence(const struct kept_report *report, const struct roster *roster,
                                  size_t rank, bool is_process, struct arena *arena);
