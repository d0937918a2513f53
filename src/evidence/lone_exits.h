/*
 * Whether the exception of a Python that had joined no world is why its command ended. Behind
 * `| tee` nothing else shows such a failure, and a script may also run Python just to try
 * something.
 */
#pragma once

#include "diagnosis/messages.h"

struct lone_exits {
    struct kept last_exception;
    uint64_t last_teardown; /* of the program that raised it */
    bool has_framework_succeeded;
};

void lone_exits_take(struct lone_exits *exits, const Observation *observation, uint64_t wall_time);

/* Whether this program was the work of a command that ended `age` after its exception. */
bool lone_exits_ended_work(const struct lone_exits *exits, const Observation *observation,
                           uint64_t age);

/* The last exception, if it explains a command that has just ended with this code; else NULL. */
Finding *lone_exits_cause(const struct lone_exits *exits, int exit_code, uint64_t wall_time,
                          struct arena *arena);

void lone_exits_free(struct lone_exits *exits);
