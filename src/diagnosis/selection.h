/* Sets of subjects. Nothing here changes a subject, or the set that it is given. */
#pragma once

#include "subjects.h"

typedef bool subject_test(const struct subject *subject);

struct subjects subjects_where(struct subjects from, subject_test *test);
size_t subjects_count(struct subjects from, subject_test *test);

/* Those that stand in some relation to `other`. */
typedef bool subject_relation(const struct subject *subject, const struct subject *other);
struct subjects subjects_like(struct subjects from, subject_relation *relation,
                              const struct subject *other);

/* `kind` may be KIND_UNSPECIFIED, for any. */
struct subjects subjects_standing(struct subjects from, enum standing standing, Kind kind);

/* A flag for each subject of the set, by its number, and then those whose flag is set. */
bool *subjects_new_flags(struct subjects of);
struct subjects subjects_flagged(struct subjects from, const bool *flags);

struct subjects subjects_without(struct subjects from, struct subjects some);
struct subjects subjects_only(struct subjects from, const struct subject *one);

/* A world is the ranks that train together. A member may be known to have one of its own. */
subject_relation subject_may_share_world;

/* Moves `world`, which starts as zeros, to the next. False past the last. */
bool subjects_next_world(struct subjects all, struct subjects *world);

/* Whether `a` happened over `margin` before `b`. False wherever that cannot be told. */
bool subject_precedes(const struct subject *a, const struct subject *b, uint64_t margin);
