/* A request's path and query. Split first and decoded after, so %2F and %26 stay within a value. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { MAX_SEGMENTS = 12 };

struct query_param {
    const char *name, *value;
};

struct target {
    const char *segments[MAX_SEGMENTS]; /* none is empty, so a trailing slash changes nothing */
    size_t segment_count;
    struct query_param *query;
    size_t query_count;
    const char *resource; /* the text as sent, less `wait` and `_*`: what an answer depends on */
};

bool target_parse(const char *text, struct arena *arena, struct target *target, struct error *err);

/*
 * A misspelt parameter that was ignored would give a wrong answer that looks right. `known` has
 * spaces between the names; NULL takes any.
 */
bool target_check_query(const struct target *target, const char *known, struct error *err);

/* The last value of that name, or NULL. */
const char *target_query(const struct target *target, const char *name);
