/* Subjects to which the same thing happened become one group, so 16,000 ranks read as three lines.
 */
#pragma once

#include "subjects.h"

/* The subjects that a group stands for. `first` is the one whose words and time it shows. */
struct selection {
    struct subject **items;
    size_t count;
    const struct subject *first;
};

typedef bool subject_test(const struct subject *subject, const struct subject *like);

/* Those not yet in a group that pass the test. `like` is passed on to it. */
struct selection select_subjects(struct subjects subjects, subject_test *test,
                                 const struct subject *like, struct arena *arena);

/* Marks the subjects as grouped. The selection must not be empty. */
Group *group_of(struct selection selection, Kind kind, struct arena *arena);

/* `ranges` is as a group has them, or NULL. */
bool ranges_have(const char *ranges, long number);

/* Whether two errors are the same but for their numbers. Either may be NULL. */
bool lines_are_alike(const char *a, const char *b);

void group_add_evidence(Group *group, struct arena *arena, const char *format, ...)
    PRINTF_LIKE(3, 4);
