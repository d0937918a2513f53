/* A run's goodput, from the timing that each attempt's stored diagnosis has. */
#pragma once

#include "diagnosis/goodput.h"
#include "runs/store.h"

/* `costs` is NULL, or gets a number for each of the run's diagnoses. */
struct goodput run_goodput(const struct run *run, uint64_t now, uint64_t *costs);

/* Has the diagnosis keep what the one that it will replace knows of the attempt's timing. */
void run_continue_timing(const struct run *run, Diagnosis *diagnosis, struct arena *arena);
