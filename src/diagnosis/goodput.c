#include "diagnosis/goodput.h"

#include "base/clock.h"
#include "base/json_out.h"

/* Time is handed out from the start on, so the parts add up whatever the clocks have done. */
struct timeline {
    uint64_t at, end;
};

static uint64_t advance_to(struct timeline *line, uint64_t time_ns)
{
    uint64_t from = line->at;
    time_ns = time_ns < line->end ? time_ns : line->end;
    line->at = time_ns > from ? time_ns : from;
    return line->at - from;
}

/* The share of its work that lay past the step from which a later attempt went on. */
static double repeated_share(const Timing *attempt, const Timing *end)
{
    uint64_t resumed_at = UINT64_MAX;
    for (const Timing *later = attempt + 1; later < end; later++)
        if (later->first_step_ns && later->first_step < resumed_at)
            resumed_at = later->first_step;
    if (!attempt->failed_ns || resumed_at > attempt->last_step)
        return 0;
    if (resumed_at <= attempt->first_step)
        return 1;
    return (double)(attempt->last_step - resumed_at + 1) /
           (double)(attempt->last_step - attempt->first_step);
}

struct goodput goodput_of(const Timing *attempts, size_t count, uint64_t start_ns, uint64_t end_ns,
                          uint64_t *costs)
{
    struct timeline line = {start_ns, end_ns > start_ns ? end_ns : start_ns};
    struct goodput sum = {.wall = line.end - line.at, .has_attempts = count};
    for (size_t i = 0; i < count; i++) {
        sum.has_steps |= attempts[i].first_step_ns != 0;
        sum.gpus = attempts[i].gpus > sum.gpus ? attempts[i].gpus : sum.gpus;
    }
    for (size_t i = 0; i < count; i++) {
        const Timing *attempt = &attempts[i];
        uint64_t over = i + 1 < count ? attempts[i + 1].began_ns : line.end;
        uint64_t stopped =
            attempt->stopped_ns && attempt->stopped_ns < over ? attempt->stopped_ns : over;
        bool is_restart = i && attempts[i - 1].failed_ns;
        uint64_t starting = advance_to(&line, attempt->first_step_ns ? attempt->first_step_ns
                                              : sum.has_steps        ? stopped
                                                                     : attempt->began_ns);
        sum.lost[is_restart ? LOST_RESTARTING : LOST_START_UP] += starting;
        sum.restarts += is_restart;

        uint64_t working = advance_to(&line, stopped);
        uint64_t stalled = attempt->stalled_ns < working ? attempt->stalled_ns : working;
        working -= stalled;
        uint64_t repeated = (uint64_t)((double)working * repeated_share(attempt, attempts + count));
        repeated = repeated < working ? repeated : working;
        stalled +=
            advance_to(&line, attempt->failed_ns && i + 1 < count ? attempt->failed_ns : over);
        sum.productive += working - repeated;
        sum.lost[LOST_REPEATED_STEPS] += repeated;
        sum.lost[LOST_STALLED] += stalled;
        if (costs)
            costs[i] = stalled + repeated;
        if (costs && is_restart)
            costs[i - 1] += starting;
    }
    return sum;
}

double gpu_hours_of(uint64_t time, uint32_t gpus)
{
    return (double)time / (double)HOUR * gpus;
}

uint64_t goodput_lost(const struct goodput *goodput)
{
    return goodput->has_attempts ? goodput->wall - goodput->productive : 0;
}

static void add_time(struct buf *out, uint64_t time)
{
    if (time < 2 * MINUTE)
        buf_printf(out, "%.*f seconds", time < 10 * SECOND, (double)time / (double)SECOND);
    else if (time < 2 * HOUR)
        buf_printf(out, "%.0f minutes", (double)time / (double)MINUTE);
    else
        buf_printf(out, "%.1f hours", (double)time / (double)HOUR);
}

static double ratio_of(const struct goodput *goodput)
{
    return goodput->wall ? (double)goodput->productive / (double)goodput->wall : 0;
}

void goodput_to_text(struct buf *out, const struct goodput *goodput)
{
    uint64_t lost = goodput_lost(goodput) - goodput->lost[LOST_START_UP];
    if (!goodput->restarts && lost < 5 * SECOND)
        return;
    if (goodput->restarts)
        buf_printf(out, "%zu restart%s lost ", goodput->restarts, goodput->restarts > 1 ? "s" : "");
    else
        buf_puts(out, "Standing still lost ");
    buf_puts(out, goodput->has_steps ? "" : "at least ");
    add_time(out, lost);
    double gpu_hours = gpu_hours_of(lost, goodput->gpus);
    if (goodput->gpus)
        buf_printf(out, ", or %.*f GPU-hours", gpu_hours < 1 ? 2 : gpu_hours < 10, gpu_hours);
    if (goodput->has_steps)
        buf_printf(out, "; goodput %.0f%%", 100 * ratio_of(goodput));
    buf_putc(out, '.');
}

static void put_seconds(struct buf *out, const char *key, bool is_known, uint64_t time)
{
    json_put_double_if(out, key, is_known, (double)time / (double)SECOND);
}

void goodput_to_json(struct buf *out, const struct goodput *goodput)
{
    json_out_open(out, '{');
    put_seconds(out, "wall_seconds", true, goodput->wall);
    put_seconds(out, "productive_seconds", goodput->has_steps, goodput->productive);
    json_put_double_if(out, "goodput", goodput->has_steps, ratio_of(goodput));
    json_put_open(out, "lost_seconds", '{');
    put_seconds(out, "start_up", goodput->has_steps, goodput->lost[LOST_START_UP]);
    put_seconds(out, "stalled", goodput->has_attempts, goodput->lost[LOST_STALLED]);
    put_seconds(out, "restarting", goodput->has_attempts, goodput->lost[LOST_RESTARTING]);
    put_seconds(out, "repeated_steps", goodput->has_steps, goodput->lost[LOST_REPEATED_STEPS]);
    buf_putc(out, '}');
    json_put_uint(out, "restarts", goodput->restarts);
    json_put_int_if(out, "gpus", goodput->gpus, goodput->gpus);
    json_put_double_if(out, "gpu_hours_lost", goodput->gpus,
                       gpu_hours_of(goodput_lost(goodput), goodput->gpus));
    buf_putc(out, '}');
}

void timing_continue(Timing *timing, const Timing *earlier)
{
    if (!earlier->began_ns || earlier->began_ns >= timing->began_ns)
        return;
    timing->began_ns = earlier->began_ns;
    timing->stalled_ns =
        earlier->stalled_ns > timing->stalled_ns ? earlier->stalled_ns : timing->stalled_ns;
    timing->gpus = timing->gpus ? timing->gpus : earlier->gpus;
    if (earlier->first_step_ns) {
        timing->first_step_ns = earlier->first_step_ns;
        timing->first_step = earlier->first_step;
    }
}
