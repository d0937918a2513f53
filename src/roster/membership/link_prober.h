/* Accepts the other members' probes, and makes our own when the chief orders them. */
#pragma once

#include "internal.h"

struct link_prober *link_prober_new(struct membership *membership);

/* These two take NULL too. An order that is NULL, or was given before, does nothing. */
void link_prober_free(struct link_prober *prober);
void link_prober_take_order(struct link_prober *prober, const ProbeOrder *order);
