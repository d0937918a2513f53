/* The rules that put a name to a stall. docs/hangs.md gives them in prose. */
#pragma once

#include "counts.h"
#include "groups.h"
#include "watched.h"

/* What the rules go by. */
struct stall_facts {
    struct subjects world, watched, unwatched;
    const struct process_group *groups;
    bool uses_gpu, hides_waits; /* some rank does */
};

/* The candidate of the first rule that fits. It may have a remark though it has no group. */
struct candidate stall_find_cause(const struct stall_facts *facts);

/* The one rank that stands apart from all the others, where there are no counts; or none. */
struct subjects stall_odd_one_out(const struct stall_facts *facts);
