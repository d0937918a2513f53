/* The protobuf that a job sends to its collector. */
#pragma once

#include "diagnosis/messages.h"
#include "runs/store.h"

struct push_contents {
    Push push;
    const Origin *origin;
    uint64_t now;
};

/* Holds nothing, and tries the address and the token. */
void push_body_of_hello(struct buf *out, uint64_t now);

/*
 * The run's parts that are newer than those revisions. Where they would make it too large, those
 * that matter least are left out, and it returns false.
 */
bool push_body_of_run(struct buf *out, const struct push_contents *contents, const struct run *run,
                      uint64_t since, uint64_t series_since);

void push_body_of_verdict(struct buf *out, const struct push_contents *contents, const char *job,
                          const Diagnosis *verdict);

/* A push with no parts of the run. */
void push_body_of_head(struct buf *out, const struct push_contents *contents);

/* For a push that is sent long after it was made. */
void push_body_set_time(struct buf *body, uint64_t now);
