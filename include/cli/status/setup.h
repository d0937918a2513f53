/* The table that `rollcall check` prints. */
#pragma once

#include "diagnosis/comparison.h"

/* `comparison` is NULL if not every member has been compared, and `diagnosis` may be NULL. */
void status_write_setup(struct buf *out, const Setup *own, const struct comparison *comparison,
                        const Diagnosis *diagnosis);
