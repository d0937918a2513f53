/* What `run` prints when its command has ended. A healthy job's are none. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"
#include "run/attachment.h"
#include "shared.h"

/* The command has failed, or an exception has ended one of its ranks all the same. */
bool has_work_failed(const struct shared *shared, const struct attachment_state *state);

/*
 * `remark` is lines that go before the advice. It also writes Kubernetes's termination message,
 * unless a restart follows. Returns the advice's exit code, or 0.
 */
int last_words_write(struct buf *out, const struct shared *shared,
                     const struct attachment_state *state, const char *remark);
