/* What its observer shows of a subject. */
#pragma once

#include "selection.h"

/* NULL unless it is watched and stands still. */
const Sample *subject_sample(const struct subject *subject);

/* It is a process that is alive and has an observer. */
subject_test subject_is_watched;

/* It may be at work, and we cannot see how. */
subject_test subject_is_unwatched;

/* It is watched, but its observer has stopped reporting. */
subject_test subject_is_mute;

/* The framework's bookkeeping shows that it waits for a peer. */
subject_test subject_waits_in_a_group;

/* The bookkeeping or its stack does. */
subject_test subject_is_waiting;

/* It has a sample, and neither does. */
subject_test subject_shows_no_wait;

/* It is in a process group, or is joining one. */
subject_test subject_has_joined;
