/* Evidence comes by member, and a verdict is about processes. A subject is one of those. */
#pragma once

#include "diagnosis/verdict.h"

enum { NOT_KNOWN = -1 };

/* What the evidence makes of a subject, before any is compared with another. */
enum standing {
    STANDING_FATAL,     /* it ended, of an error of its own */
    STANDING_ERRING,    /* it has an error of its own, and was not seen to end of it */
    STANDING_SILENT,    /* it has no error; `kind` is what it is if it proves to be the cause */
    STANDING_VICTIM,    /* its error blames another */
    STANDING_EXTERNAL,  /* it was told to stop, from outside the job */
    STANDING_BYSTANDER, /* it waits at the barrier */
    STANDING_UNSEEN,
};

struct subject {
    const Evidence *member;
    const Finding *finding; /* may be NULL */
    const Process *process; /* may be NULL */
    enum standing standing;
    Kind kind;
    long rank, local_rank, pid, exit_code, signal; /* each may be NOT_KNOWN */
    uint64_t time_ns;                              /* 0 if it is not known */
    const char *line;                              /* may be NULL */
    const GroupCount *behind_in; /* where others failed or wait for want of it, or NULL */
    uint64_t count_of_others;
    bool was_ended_by_launcher;
    size_t number; /* its place among all subjects */
};

/* All subjects, or some of them. selection.h makes the subsets. */
struct subjects {
    const struct subject **items; /* by world, then by member, and then by rank */
    size_t count;
    const struct subject *first; /* of a subset: the one whose words and time stand for it */
    struct arena *arena;
};

struct subjects subjects_of(const struct inquiry *inquiry, struct arena *arena);

/* Whether the member's work has ended with status 0, and whether it has ended otherwise. */
bool member_has_succeeded(const Evidence *member);
bool member_has_failed(const Evidence *member);

static inline bool subject_has_own_error(const struct subject *subject)
{
    return subject->standing <= STANDING_ERRING;
}

static inline bool subject_raised_inside(const struct subject *subject)
{
    return subject->finding && subject->finding->is_seen_inside;
}
