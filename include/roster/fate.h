/* How a member's part in an attempt went, and the evidence that a verdict is given for it. */
#pragma once

#include "diagnosis/evidence.h"
#include "roster/roster.h"

struct fate {
    struct kept evidence; /* what `rollcall run` sent, or what an exit's detail says */
    bool has_ended, never_started;
    struct exit_status exit_status; /* NO_CODE if it vanished */
    uint64_t time_ns, command;
    char *remark, *last_output;
};

/* `detail` may be NULL. It is read for errors unless there is evidence already. */
void fate_end(struct fate *fate, struct exit_status status, const char *detail, bool has_started,
              uint64_t time_ns);

void fate_clear(struct fate *fate);

bool fate_is_failure(const struct fate *fate);

/* The status is ENDED or GONE if it has ended, and otherwise for the caller to set. */
Evidence *fate_to_evidence(const struct fate *fate, const struct roster *roster, size_t rank,
                           bool is_process, struct arena *arena);
