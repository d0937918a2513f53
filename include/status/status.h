/* `rollcall status`: a sidecar's answers as text for a terminal. */
#pragma once

#include "net/remote.h"

/* Prints the task, the roster and the runs to stdout, or one run if `run_id` is not NULL. */
bool status_show(struct remote *remote, const char *run_id, bool keeps_watching, struct error *err);
