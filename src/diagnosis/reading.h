/* What only the job as a whole shows about the way in which each member ended. */
#pragma once

#include "diagnosis/verdict.h"

struct reading {
    bool has_outlived_signals;
    bool doubts_success; /* a collective failed, though commands may have exited with status 0 */
};

struct reading reading_of(const struct inquiry *inquiry);
