/* What to do about a failure. One seldom tells code from hardware, so a repeat decides. */
#pragma once

#include "diagnosis/verdict.h"

/* NULL unless the job has failed or stalled. It goes by the inquiry's earlier verdicts too. */
Advice *advice_for(const Diagnosis *diagnosis, const struct inquiry *inquiry, struct arena *arena);

/* For --exit-codes advice. */
int advice_exit_code(const Advice *advice);

/* The cause's node, or else its host; or NULL. */
const char *diagnosis_machine(const Diagnosis *diagnosis);

enum { EXIT_FIX = 90, EXIT_RETRY, EXIT_REPLACE_NODE };
