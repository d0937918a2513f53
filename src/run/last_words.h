/* What `run` prints when its command has ended. A healthy job's are none. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"
#include "run/attachment.h"
#include "shared.h"

/* Whether this member's own log should show the evidence: it is the chief, or the cause. */
bool is_chief_or_cause(const Diagnosis *diagnosis, long member);

/* `diagnosis` is NULL if the sidecar gave none. Also writes Kubernetes's termination message. */
void last_words_write(struct buf *out, const struct shared *shared,
                      const struct attachment_state *state);
