/* Prometheus's text format. */
#pragma once

#include "base/buf.h"

struct exposition {
    struct buf text;
    const char *family; /* the name that samples now belong to, after "rollcall_" */
    const char *job;    /* while it is set, each sample has it as the label job_name */
};

/* A name that ends in _total is a counter; any other is a gauge. */
void metric_family(struct exposition *out, const char *name, const char *help);

/* After the value come the labels, as name and value in turn, and then NULL. */
__attribute__((sentinel)) void metric_sample(struct exposition *out, double value, ...);

/* A family with one sample and no labels. */
void metric_single(struct exposition *out, const char *name, double value, const char *help);
