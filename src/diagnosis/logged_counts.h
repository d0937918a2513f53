/* The rules for a failure in which every error is a waiter's, and only the output says more. */
#pragma once

#include "failure.h"

/* By the counts of collectives that ranks printed, and by who printed none. */
struct candidate logged_counts_find_cause(const struct failure_facts *facts);

/* By the tasks whose heartbeats a coordinator missed. */
struct candidate logged_heartbeats_find_cause(const struct failure_facts *facts);
