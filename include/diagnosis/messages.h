/* Short names for the messages of api/rollcall/v1/diagnosis.proto. */
#pragma once

#include "base/exit_status.h"
#include "codec/messages.h"

typedef Rollcall__V1__Advice Advice;
typedef Rollcall__V1__Difference Difference;
typedef Rollcall__V1__Evidence Evidence;
typedef Rollcall__V1__Exit Exit;
typedef Rollcall__V1__Finding Finding;
typedef Rollcall__V1__Group Group;
typedef Rollcall__V1__GroupCount GroupCount;
typedef Rollcall__V1__Hardware Hardware;
typedef Rollcall__V1__Kind Kind;
typedef Rollcall__V1__Link Link;
typedef Rollcall__V1__Note Note;
typedef Rollcall__V1__Observation Observation;
typedef Rollcall__V1__Sample Sample;
typedef Rollcall__V1__Process Process;
typedef Rollcall__V1__RankSetup RankSetup;
typedef Rollcall__V1__Setup Setup;
typedef Rollcall__V1__Setups Setups;
typedef Rollcall__V1__Timing Timing;

#define ACTION(name) ROLLCALL__V1__ADVICE__ACTION__##name
#define KIND(name) ROLLCALL__V1__KIND__##name
#define CONFIDENCE(name) ROLLCALL__V1__DIAGNOSIS__CONFIDENCE__##name
#define LINK(name) ROLLCALL__V1__LINK__RESULT__##name
#define NOTE(name) ROLLCALL__V1__NOTE__KIND__##name
#define ROLE(name) ROLLCALL__V1__GROUP__ROLE__##name
#define EVIDENCE_STATUS(name) ROLLCALL__V1__EVIDENCE__STATUS__##name
#define DIAGNOSIS_STATE(name) ROLLCALL__V1__DIAGNOSIS__STATE__##name

/* Bounds on the text of one finding. */
enum { MAX_LINE_BYTES = 500, MAX_FRAME_BYTES = 200, MAX_FRAMES = 32, MAX_OUTPUT_BYTES = 3000 };

static inline bool diagnosis_is_bad(const Diagnosis *diagnosis)
{
    return diagnosis->state == DIAGNOSIS_STATE(FAILED) ||
           diagnosis->state == DIAGNOSIS_STATE(STOPPED);
}

/* The member with the slow rank, or -1. */
static inline long diagnosis_straggler(const Diagnosis *diagnosis)
{
    bool is_named = diagnosis->state == DIAGNOSIS_STATE(SLOW) && diagnosis->cause &&
                    HAS(diagnosis->cause, member);
    return is_named ? (long)diagnosis->cause->member : -1;
}
