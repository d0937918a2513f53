/* Reads the command's output files into the rings, off the loop, since a disk can hang. */
#pragma once

#include <event2/event.h>

#include "shared.h"

struct file_follower;

/* Returns NULL if there are no such files. `on_output` is called when a ring has more. */
struct file_follower *file_follower_new(struct event_base *loop, struct shared *shared,
                                        void (*on_output)(void *context), void *context);

/* The command has ended, so the rest is read now. These two take NULL too. */
void file_follower_finish(struct file_follower *follower);
void file_follower_free(struct file_follower *follower);

/* Whether the lines in the rings may be another program's. Takes NULL too. */
bool file_follower_is_shared(const struct file_follower *follower);
