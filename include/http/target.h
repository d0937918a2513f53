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
    const char *resource; /* the text as sent, less any `wait`: what an answer depends on */
};

bool target_parse(const char *text, struct arena *arena, struct target *target, struct error *err);

/* The last value of that name, or NULL. */
const char *target_query(const struct target *target, const char *name);
