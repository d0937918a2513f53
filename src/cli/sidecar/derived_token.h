/* A job's token where none is given. The user's secret is read on a thread, since a home can hang.
 */
#pragma once

#include <event2/event.h>

#include "io/net/token.h"
#include "roster/placement.h"

struct derived_token;

/* NULL if the user has no home. `token` is pending until `on_settled` is called. */
struct derived_token *derived_token_new(struct event_base *loop, struct token *token,
                                        const struct placement *placement,
                                        void (*on_settled)(void *), void *context);
void derived_token_free(struct derived_token *derived);
