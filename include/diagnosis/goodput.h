/* How much of a run's time went into steps that were kept, and where the rest went. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"

enum loss { LOST_START_UP, LOST_STALLED, LOST_RESTARTING, LOST_REPEATED_STEPS, LOSSES };

/* In nanoseconds. Without steps, the time that was not lost for certain is not known. */
struct goodput {
    uint64_t wall, productive, lost[LOSSES];
    uint32_t gpus; /* 0 if that is not known */
    bool has_attempts, has_steps;
    size_t restarts;
};

/*
 * `attempts` are in their order. If `costs` is not NULL, it gets for each the time that its stalls
 * and its failure lost.
 */
struct goodput goodput_of(const Timing *attempts, size_t count, uint64_t start_ns, uint64_t end_ns,
                          uint64_t *costs);

double gpu_hours_of(uint64_t time, uint32_t gpus);

/* Everything that is known to be lost. */
uint64_t goodput_lost(const struct goodput *goodput);

/* "3 restarts lost 14 minutes, or 119 GPU-hours; goodput 96%." Nothing if no trouble cost time. */
void goodput_to_text(struct buf *out, const struct goodput *goodput);
void goodput_to_json(struct buf *out, const struct goodput *goodput);

/* A chief that takes up an attempt knows nothing of its beginning, which `earlier` has. */
void timing_continue(Timing *timing, const Timing *earlier);
