/* Subjects that fared alike become one group, so 16,000 ranks read as three lines. */
#pragma once

#include "selection.h"

/* What a rule offers as the cause. A rule that does not fit leaves it zeroed. */
struct candidate {
    Group *group;
    struct subjects who;
    const char *remark; /* for the summary, where the group has no line */
};

/* The set must not be empty. */
Group *group_of(struct subjects subjects, Kind kind);

/* No candidate, if the set is empty. `evidence` may be NULL. */
struct candidate candidate_of(struct subjects who, Kind kind, const char *evidence);
void candidate_add_evidence(struct candidate candidate, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes the numbers of ranks and processes out of a group. */
void group_name_no_rank(Group *group);

/* `ranges` is as a group has them, or NULL. */
bool ranges_have(const char *ranges, long number);

/* Whether two errors are the same but for their numbers. Either may be NULL. */
bool lines_are_alike(const char *a, const char *b);
