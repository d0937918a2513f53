/* The rules that put a name to a stall. docs/hangs.md gives them in prose. */
#pragma once

#include "watched.h"

/* One rank's count in one group. */
struct position {
    const GroupCount *count;
    struct subject *subject;
};

struct stall {
    struct subjects subjects;
    struct selection watched, unwatched;
    struct position *positions; /* by group, then the highest count first, then by operation */
    size_t position_count;
    bool uses_gpu, hides_waits; /* some rank does */
    Diagnosis *diagnosis;
    struct arena *arena;
    const char *remark;
};

/* Sets the diagnosis's cause, if any rule finds one, and perhaps the remark. */
void stall_find_cause(struct stall *s);

/* The one rank that stands apart from all the others, where there are no counts; or none. */
struct selection stall_odd_one_out(struct stall *s);
