/* The verdict on a job in which something has failed. */
#pragma once

#include "base/buf.h"
#include "groups.h"

/* What the rules go by. */
struct failure_facts {
    const struct inquiry *inquiry;
    struct subjects subjects;
};

/* The candidate of the first rule that fits, if any does. */
struct candidate failure_find_cause(const struct failure_facts *facts);

/* Leaves out the tasks that no barrier or world ties to `party`, unless they have failed. */
struct subjects failure_narrow_to_world(const struct failure_facts *facts,
                                        const struct subject *party);

/* It may be at work or stuck, and has shown no error. */
subject_test subject_is_unaccounted_for;

subject_relation subject_has_same_error;

/* Fills in the state, the groups and the summary. */
void describe_failure(const struct failure_facts *facts, Diagnosis *diagnosis, struct buf *summary);
