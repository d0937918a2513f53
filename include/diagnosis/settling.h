/*
 * An attempt's verdicts over time: what one remembers of those before it, and when it is final,
 * which is once the evidence has stopped coming. It does no I/O: the caller gives the time.
 */
#pragma once

#include "base/clock.h"
#include "diagnosis/verdict.h"

/* Beyond the probes' own time, for the order to go out and the results to come back. */
#define LONGEST_PROBING (2 * SECOND)

enum { FAILURES_REMEMBERED = 16 };

struct verdicts {
    struct kept failures[FAILURES_REMEMBERED]; /* of earlier attempts, oldest first */
    size_t failure_count;
    struct kept latest;
    struct kept previous;  /* of the last attempt that is over */
    struct kept inherited; /* an earlier chief's final verdict, made with more evidence */
    struct kept stall;     /* the verdict on a stall that goes on, or has only just ended */
    uint64_t stall_ended_at, failed_at;
    uint64_t doubted_until;    /* a new stall is not believed before this; or 0 */
    uint64_t last_evidence_at; /* the caller keeps this up */
    uint64_t settles_at;       /* when the verdict will change if no evidence comes; or 0 */
    uint64_t probed_by;        /* when the probes of the links will be over; or 0 */
    bool may_probe;            /* the caller would start them, and has not yet */
    bool is_settled;
};

/* The verdict on this evidence, given the earlier ones, which it fills into the inquiry. */
Diagnosis *verdicts_make(const struct verdicts *verdicts, struct inquiry inquiry,
                         struct arena *arena);

/* As verdicts_make(), and notes how the verdict stands. The caller then keeps it as the latest. */
Diagnosis *verdicts_advance(struct verdicts *verdicts, struct inquiry inquiry, bool have_all_ended,
                            uint64_t now, struct arena *arena);

/* Keeps an earlier attempt's verdict for the advice, if it is a failure. */
void verdicts_remember(struct verdicts *verdicts, const Diagnosis *earlier);

void verdicts_begin_attempt(struct verdicts *verdicts);
void verdicts_free(struct verdicts *verdicts);
