/* A difference between two values of a fact, in words. */
#pragma once

#include "base/arena.h"

/* A value is a fact's mark and what follows it, or empty for a variable that is not set. */
char *fact_words_against_majority(const char *name, const char *own, const char *usual,
                                  struct arena *arena);
char *fact_words_of_two(const char *name, const char *const values[2], const char *const places[2],
                        struct arena *arena);
