/*
 * The memory that the runner and its helper share. Neither ever waits for the other: each writes
 * its own fields, sets the flag that says so, and rings the other's eventfd. It outlives a helper,
 * so the next one takes up where that one died.
 */
#pragma once

#include <sys/types.h>

#include "io/process/output_file.h"

enum { SHARED_TEXT_BYTES = 16 * KIB };

struct shared {
    /* The runner's. */
    _Atomic uint64_t command_id; /* a restart sets it last, once the rest is reset */
    uint32_t restarts;
    uint64_t output_start[STREAMS]; /* where this command's output begins in each ring */
    uint64_t command_start;         /* in ticks since boot */
    atomic_bool is_cancelled;       /* some signal has asked us to end */
    pid_t runner_pid;
    _Atomic pid_t command_pid; /* 0 until it has started */
    atomic_int outside_signal; /* the last that asked us to end */
    _Atomic uint64_t outside_signal_ns;
    atomic_bool has_ended;
    int exit_code, signal;
    char why_not_started[2 * KIB]; /* if it ended without starting */
    atomic_bool is_hurried;        /* a signal has cut the lingering short */

    /* The helper's. */
    _Atomic uint64_t ticket;
    uint64_t oom_kills_before;
    _Atomic uint64_t stopped_ns; /* when it began to end the command, or 0 */
    atomic_int port;             /* the embedded sidecar's */
    atomic_bool has_variables;
    char variables[SHARED_TEXT_BYTES]; /* NAME=VALUE strings, and then an empty one */
    atomic_bool is_attached, may_start, must_not_start;
    char waiting_for[KIB];
    atomic_bool has_seen_end, has_last_words;
    char last_words[SHARED_TEXT_BYTES];
    int advised_code;           /* of the last failure, or 0 */
    atomic_bool stands_aside;   /* the command's launcher restarts its own workers */
    atomic_bool wants_restart;  /* the last words are an attempt's, and nothing of it is left */
    _Atomic uint64_t heartbeat; /* rises while it waits for the chief's word on that */

    struct output_file files[STREAMS];
    struct output_ring rings[STREAMS];
};

struct shared_channel {
    struct shared *shared;
    int helper_event, runner_event;
};

uint64_t command_id_new(void);

/* For the runner: forgets the command that has ended, and gives the next an id. */
void shared_begin_restart(struct shared *shared);
