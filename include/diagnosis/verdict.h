/*
 * From evidence to a diagnosis, in one pure function. When one rank breaks all the others fail too,
 * and often sooner, so the kind of an error counts for more than its time. Where the evidence
 * singles nobody out, there is no cause: a wrong name is worse than none.
 */
#pragma once

#include "diagnosis/kinds.h"

struct inquiry {
    const char *job; /* may be NULL */
    uint64_t attempt;
    Evidence *const *members; /* in any order */
    size_t member_count;
    const char *waiting_for;         /* if the job has yet to start, why; else NULL */
    const Diagnosis *previous;       /* of the attempt before, or NULL */
    const Diagnosis *latest;         /* of this attempt, or NULL */
    const Diagnosis *stall;          /* of a stall that lasted until about now, or NULL */
    const Diagnosis *const *earlier; /* of the last few attempts that failed, oldest first */
    size_t earlier_count;
    bool has_step;
    uint64_t step;    /* the highest of this attempt */
    uint64_t now;     /* on the clock of the evidence; 0 for logs */
    bool has_barrier; /* the members were started together, and so are one job */
    bool is_settled;  /* no more evidence is to be waited for */
};

/* Text is borrowed from the inquiry. With only logs and no failure, the state is FINISHED. */
Diagnosis *diagnose(const struct inquiry *inquiry, struct arena *arena);

/* Whether a link that has failed would look like this. */
bool diagnosis_needs_probes(const Diagnosis *diagnosis);

/* Whether the member is in any of its groups. */
bool diagnosis_involves(const Diagnosis *diagnosis, long member);

/* Whether its cause is counted against a machine. */
bool diagnosis_may_blame_machine(const Diagnosis *diagnosis);

/* Of two verdicts on one attempt, that of the higher authority wins. */
enum authority {
    AUTHORITY_NONE, /* it tells of no failure or stop */
    AUTHORITY_NO_CAUSE,
    AUTHORITY_ON_ANOTHER, /* a member's, which sees little, and knows most about itself */
    AUTHORITY_ON_ITSELF,
    AUTHORITY_OF_CHIEF,
    AUTHORITY_FINAL,
};

/* Takes NULL too. */
enum authority diagnosis_authority(const Diagnosis *diagnosis);
