/* Writes what the chief knows to the store: the job's run, its progress, and the saved roster. */
#pragma once

#include "internal.h"
#include "roster/chief.h"

struct run_recorder {
    struct membership *membership;
    struct chief *chief;
    struct timer delay;
    uint64_t recorded_attempt;
    /* The disk may yet refuse the write that began that attempt. */
    struct receipt attempt_receipt;
    uint64_t earlier_attempt;
    bool is_stale, has_warned, is_concluded;
    bool has_printed_total; /* the total in the run is one that was printed */
};

void run_recorder_init(struct run_recorder *recorder, struct membership *membership,
                       struct chief *chief);
void run_recorder_free(struct run_recorder *recorder);

/* A lone sidecar is no job until work is attached to it. */
bool run_recorder_keeps_run(const struct run_recorder *recorder);

/* A total outlasts its report, and a printed one may not fit later steps. Leaves the change open.
 */
bool run_recorder_drop_printed_total(struct run_recorder *recorder, struct error *err);

void run_recorder_act(struct run_recorder *recorder, const struct chief_actions *actions);

/* Writes now whatever was to be written soon. Fails only if progress could not be stored. */
bool run_recorder_flush(struct run_recorder *recorder, struct error *err);

/* Writes how things ended, and nothing after that. */
void run_recorder_conclude(struct run_recorder *recorder);
