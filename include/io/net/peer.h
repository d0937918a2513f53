/* Who is at the other end of a connection within this host. */
#pragma once

#include <stdbool.h>

bool is_in_pod(void);

/* In a pod that is anyone, since its network is its own. Elsewhere it is our own user, or root. */
bool peer_is_trusted_neighbour(int fd);
