/* Subjects that fared alike become one group, so 16,000 ranks read as three lines. */
#pragma once

#include "base/buf.h"
#include "selection.h"

/* What a rule offers as the cause. A rule that does not fit leaves it zeroed. */
struct candidate {
    Group *group;
    struct subjects who;
    const char *remark; /* for the summary, where the group has no line */
    bool is_proven;
};

#define NO_CANDIDATE ((struct candidate){0})

/* The set must not be empty. */
Group *group_of(struct subjects subjects, Kind kind);

/* No candidate, if the set is empty. `evidence` may be NULL. */
struct candidate candidate_of(struct subjects who, Kind kind, const char *evidence);
void candidate_add_evidence(struct candidate candidate, const char *format, ...) PRINTF_LIKE(2, 3);

/* Gives the candidate the stack of its first subject, and says where that is. */
void candidate_add_place(struct candidate *candidate);

/* Makes it the diagnosis's cause, and says in a sentence who it is and what happened. */
void candidate_adopt(struct candidate candidate, Diagnosis *diagnosis, struct buf *summary);

/* The first takes ranks and processes out of a group, and the second its machines too. */
void group_name_no_rank(Group *group);
void group_name_nobody(Group *group);

/* Takes out what the group's first rank printed and how it ended, and has it say this instead. */
void group_state_only(Group *group, const char *line);

/* `ranges` is as a group has them, or NULL. */
bool ranges_have(const char *ranges, long number);
