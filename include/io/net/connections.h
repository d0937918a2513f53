/* What the kernel knows of this host's TCP connections. It can block, so ask from a worker. */
#pragma once

#include "base/text.h"

/* The addresses to which a connection of our user's has resent several times with no answer. */
struct text_list connections_list_stuck(size_t most, struct arena *arena);
