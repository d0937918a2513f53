/* From the chain of exceptions that ended a process to one finding. */
#pragma once

#include "diagnosis/messages.h"

/* NULL if no exception ended it. The finding borrows the stack. */
Finding *finding_of_exit(const Exit *exit, uint64_t time_ns, struct arena *arena);
