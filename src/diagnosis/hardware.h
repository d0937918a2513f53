/* Rules that go by what GPUs and links say of themselves. */
#pragma once

#include "groups.h"

#define SEVERITY(name) ROLLCALL__V1__HARDWARE__SEVERITY__##name

typedef Rollcall__V1__Hardware__Severity Severity;

/*
 * The ranks whose hardware had a fault of that severity, from shortly before `trouble_ns` on. An
 * earlier one, the job had got over.
 */
struct candidate hardware_find_fault(struct subjects subjects, Severity severity,
                                     uint64_t trouble_ns);

/* The one machine whose driver has stopped answering. */
struct candidate hardware_find_silent_driver(struct subjects subjects);

/* Says so, if the slow rank's GPU is being slowed down. */
void hardware_explain_slowness(struct candidate *straggler);

/* A bad GPU can end a rank in this way. */
subject_test subject_may_have_gpu_error;

void hardware_add_notes(Diagnosis *diagnosis, struct subjects subjects);
