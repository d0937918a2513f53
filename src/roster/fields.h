/* Reads what another rollcall wrote. It may be a later release, so unknown keys are skipped. */
#pragma once

#include "base/json_in.h"
#include "base/json_out.h"
#include "roster/roster.h"

static inline int64_t int_field(const json_t *object, const char *key, int64_t max, int64_t absent)
{
    int64_t number;
    return json_in_int(json_object_get(object, key), 0, max, &number) ? number : absent;
}

static inline uint64_t count_field(const json_t *object, const char *key)
{
    return (uint64_t)int_field(object, key, INT64_MAX, 0);
}

/* NULL if it is absent, or longer than `max`. */
static inline const char *text_field(const json_t *object, const char *key, size_t max)
{
    const char *text = json_in_text(json_object_get(object, key));
    return text && strlen(text) <= max ? text : NULL;
}

static inline enum member_state state_field(const json_t *object)
{
    const char *name = json_in_text(json_object_get(object, "state"));
    for (enum member_state state = 0; name && state < MEMBER_STATES; state++)
        if (strcmp(name, member_state_names[state]) == 0)
            return state;
    return MEMBER_ABSENT;
}

static inline struct exit_status exit_status_fields(const json_t *object)
{
    return (struct exit_status){(int)int_field(object, "exit_code", INT32_MAX, NO_CODE),
                                (int)int_field(object, "signal", INT8_MAX, 0)};
}

static inline void put_exit_status(struct buf *out, struct exit_status exit_status)
{
    json_put_int_if(out, "exit_code", exit_status.exit_code != NO_CODE, exit_status.exit_code);
    json_put_int_if(out, "signal", exit_status.signal, exit_status.signal);
}
