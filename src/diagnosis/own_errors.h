/* The rules that choose among ranks with errors of their own. failure_rules.c has their order. */
#pragma once

#include "base/clock.h"
#include "failure.h"

/* Two errors this close may have happened in either order. */
#define SAME_MOMENT (250 * MILLISECOND)

struct candidate few_differ_from_many(const struct failure_facts *facts);
struct candidate ended_of_own_error(const struct failure_facts *facts);
struct candidate stuck_after_own_error(const struct failure_facts *facts);
struct candidate collectives_did_not_match(const struct failure_facts *facts);

/* Blames this subject, and all that share its error. */
struct candidate blame_own_error(const struct failure_facts *facts, const struct subject *subject);

/* Its error is of a known kind, and cannot have been handled. */
subject_test subject_has_own_word;

/* A cause that is behind the others in a process group is proven by that. */
void candidate_add_lag(struct candidate *cause);
