/* Tells --notify of the job's verdicts, from one of its members. */
#pragma once

#include "notify/notifier.h"
#include "routes/routes.h"

/* With a collector, the message links to the job's run there. */
void news_offer(const struct route_context *parts, struct told *told, bool has_collector);
