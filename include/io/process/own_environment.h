#pragma once

#include <jansson.h>

/* The variables that detection reads, with Slurm's corrected where /proc shows them to be stale. */
json_t *process_own_environment(void);
