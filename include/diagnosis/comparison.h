/*
 * Finds the members that are set up unlike their peers. It keeps the first set-up of each cohort
 * whole, and of every other only what differs from that.
 */
#pragma once

#include "diagnosis/messages.h"

struct comparison;

struct comparison *comparison_new(size_t member_count);
void comparison_free(struct comparison *comparison);

/* Replaces what was known of the member with that number. `machine` may be NULL. */
void comparison_take(struct comparison *comparison, size_t number, const char *machine,
                     const Setups *setups);

bool comparison_has_all(const struct comparison *comparison);

/* Compares the members again, if any has changed. */
void comparison_update(struct comparison *comparison);

/* Gives the evidence that member's flaws, and its differences as of the last update. */
void comparison_describe(const struct comparison *comparison, size_t number, Evidence *evidence,
                         struct arena *arena);

/* Whether some difference is in a fact whose name begins with this. */
bool comparison_differs_in(const struct comparison *comparison, const char *prefix);
