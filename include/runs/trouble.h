/* A run's troubles: those of its diagnoses that tell of a failure, a stall or a slow rank. */
#pragma once

#include "runs/store.h"

/* Zeros match every trouble. */
struct trouble_filter {
    const char *node; /* that it counts against */
    int kind;
    uint64_t since_ns;
};

/* The latest that matches, or NULL. */
struct part *run_find_trouble(const struct run *run, const struct trouble_filter *filter);

/* With no diagnosis, or no time in it, this is the run's end, or else its start. */
uint64_t run_time_of_trouble(const struct run *run, const struct part *diagnosis);

/* The machine that a diagnosis counts against, or NULL. */
const char *diagnosis_blamed_node(const struct part *diagnosis);

bool run_was_live_since(const struct run *run, uint64_t since_ns);
