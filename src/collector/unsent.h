/* Outcomes that no collector took. They wait in the user's home for the user's next `run`. */
#pragma once

#include "io/net/remote.h"

struct unsent;

/* With `sends`, a thread starts to deliver those that wait. NULL if the user has no home. */
struct unsent *unsent_new(struct event_base *loop, struct remote_config collector,
                          const char *token, bool sends);

/* These take NULL. */
void unsent_keep(struct unsent *unsent, const struct buf *push);

/* Gives the thread until then, on the steady clock, and a moment at least. */
void unsent_free(struct unsent *unsent, uint64_t deadline);
