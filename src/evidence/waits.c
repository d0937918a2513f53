#include "evidence/waits.h"

#include <string.h>

/* While the pace is below this share of the usual one, it is not taken for the new usual. */
enum { SLOW_PACE_PERCENT = 70 };

static void add(struct wait_tally *sum, struct wait_tally more)
{
    sum->ticks += more.ticks;
    sum->waiting_ticks += more.waiting_ticks;
    sum->sending_ticks += more.sending_ticks;
    sum->operations += more.operations;
    sum->length += more.length;
}

static uint32_t percent_of(struct wait_tally tally)
{
    return tally.ticks ? (uint32_t)(100 * tally.waiting_ticks / tally.ticks) : 0;
}

static uint32_t pace_percent(struct wait_tally now, struct wait_tally usual)
{
    double ratio = (double)now.operations * (double)usual.length /
                   ((double)now.length * (double)usual.operations);
    return usual.operations && ratio < 1 ? (uint32_t)(100 * ratio) : 100;
}

void waits_add(struct waits *waits, struct wait_tally report, uint64_t window, bool starts_over)
{
    add(&waits->quarters[0], report);
    if (!starts_over && waits->quarters[0].length < window / QUARTERS)
        return;
    /* The first quarter has the start in it. */
    if (!starts_over && waits->full_quarters &&
        pace_percent(waits->quarters[0], waits->usual) >= SLOW_PACE_PERCENT)
        add(&waits->usual, waits->quarters[0]);
    memmove(waits->quarters + 1, waits->quarters, QUARTERS * sizeof *waits->quarters);
    waits->quarters[0] = (struct wait_tally){0};
    waits->full_quarters = starts_over ? 0 : waits->full_quarters + 1;
}

void waits_describe(const struct waits *waits, Process *process)
{
    if (waits->full_quarters < QUARTERS)
        return;
    struct wait_tally whole = {0};
    process->least_waiting_percent = 100;
    for (size_t i = 1; i <= QUARTERS; i++) {
        add(&whole, waits->quarters[i]);
        if (percent_of(waits->quarters[i]) < process->least_waiting_percent)
            process->least_waiting_percent = percent_of(waits->quarters[i]);
    }
    SET(process, waiting_percent, percent_of(whole));
    process->is_stage = 4 * whole.sending_ticks > whole.waiting_ticks;
    SET(process, pace_percent, pace_percent(whole, waits->usual));
    process->usual_waiting_percent = percent_of(waits->usual);
}
