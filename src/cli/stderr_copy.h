/* Copies a pipe to our standard error on a thread, so that nothing else of ours can hold it up. */
#pragma once

#include "base/buf.h"

struct stderr_copy;

/* Sets *write_fd for the caller to hand to the child and then close. NULL if it cannot be done. */
struct stderr_copy *stderr_copy_start(int *write_fd);

/* Takes what the pipe holds, and adds the last lines to `tail`. It never waits for our reader. */
void stderr_copy_stop(struct stderr_copy *copy, struct buf *tail);

/* Gives our reader until that steady time to take the rest, and frees the copy. */
void stderr_copy_finish(struct stderr_copy *copy, uint64_t deadline);
