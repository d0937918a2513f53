/* What `run` prints when its command has ended. A healthy job's are none. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"
#include "run/attachment.h"
#include "shared.h"

/* The command has failed, or an exception has ended one of its ranks all the same. */
bool has_work_failed(const struct shared *shared, const struct attachment_state *state);

/* Also writes Kubernetes's termination message. */
void last_words_write(struct buf *out, const struct shared *shared,
                      const struct attachment_state *state);
