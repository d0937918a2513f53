/* When each attempt began, worked and stopped. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "diagnosis/goodput.h"
#include "rules.h"

static struct attempt_timing *present(const struct chief *chief)
{
    return chief->timing_count ? &chief->timings[chief->timing_count - 1] : NULL;
}

void timing_begin_attempt(struct chief *chief)
{
    if (present(chief) && present(chief)->attempt == chief->roster.attempt)
        return;
    chief->timing_count -= chief->timing_count > MAX_ATTEMPTS;
    chief->timings = xreallocarray(chief->timings, ++chief->timing_count, sizeof *chief->timings);
    *present(chief) = (struct attempt_timing){chief->roster.attempt, ROLLCALL__V1__TIMING__INIT};
    present(chief)->timing.began_ns = chief->now;
}

void timing_note_step(struct chief *chief, int64_t step, uint64_t time_ns)
{
    struct attempt_timing *now = present(chief);
    if (!now || step < 0 || time_ns < now->timing.began_ns ||
        (now->last_step_ns && (uint64_t)step <= now->last_step))
        return;
    if (!now->last_step_ns) {
        now->timing.first_step = (uint64_t)step;
        now->timing.first_step_ns = time_ns;
        chief->state_revision = ++chief->roster.revision;
    } else if (time_ns > now->last_step_ns + now->longest_step) {
        now->longest_step = time_ns - now->last_step_ns;
    }
    now->last_step = (uint64_t)step;
    now->last_step_ns = time_ns;
}

/* Members on one host may each see all of its GPUs, or each its own under the same number. */
static uint32_t count_gpus(const struct inquiry *inquiry)
{
    struct table seen = {0};
    size_t ranks = 0;
    for (size_t i = 0; i < inquiry->member_count; i++) {
        const Evidence *member = inquiry->members[i];
        uint64_t host = HAS(member, host) ? text_hash(member->host, strlen(member->host)) : i;
        size_t named = 0;
        for (size_t j = 0; j < member->n_processes; j++) {
            const Process *process = member->processes[j];
            ranks += process->uses_gpu != 0;
            for (size_t k = 0; k < process->n_gpu_ids; k++, named++)
                table_put(&seen, host, (uint64_t)process->gpu_ids[k], &seen);
        }
        for (size_t k = 0; !named && member->hardware && k < member->hardware->gpu_count && k < KIB;
             k++)
            table_put(&seen, host, k, &seen);
    }
    free(seen.slots);
    return (uint32_t)(ranks > seen.count ? ranks : seen.count);
}

static uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

static uint64_t time_of_trouble(const Diagnosis *diagnosis, uint64_t now)
{
    uint64_t time_ns = earlier_of(diagnosis->cause ? diagnosis->cause->time_ns : 0, now);
    for (size_t i = 0; i < diagnosis->n_others; i++)
        time_ns = earlier_of(diagnosis->others[i]->time_ns, time_ns);
    return time_ns;
}

void timing_follow(struct chief *chief, const Diagnosis *diagnosis, const struct inquiry *inquiry)
{
    struct attempt_timing *now = present(chief);
    if (!now)
        return;
    Timing *timing = &now->timing;
    bool has_failed = diagnosis_is_bad(diagnosis);
    if (has_failed || diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        /* A hang can end in a timeout before it is called a stall. */
        uint64_t overdue = now->longest_step ? now->last_step_ns + now->longest_step : 0;
        uint64_t trouble_ns = time_of_trouble(diagnosis, chief->now);
        timing->stopped_ns = earlier_of(timing->stopped_ns, earlier_of(trouble_ns, overdue));
        timing->last_step = now->last_step;
        if (has_failed && !timing->failed_ns)
            timing->failed_ns = earlier_of(chief->roster.first_failure.time_ns, chief->now);
    } else if (timing->stopped_ns && diagnosis->state != DIAGNOSIS_STATE(STARTING)) {
        if (!timing->failed_ns && chief->now > timing->stopped_ns)
            timing->stalled_ns += chief->now - timing->stopped_ns;
        timing->stopped_ns = timing->failed_ns = now->longest_step = 0;
    }
    if (!timing->stopped_ns || !timing->gpus) {
        uint32_t gpus = count_gpus(inquiry);
        timing->gpus = gpus > timing->gpus ? gpus : timing->gpus;
    }
    now->ended_ns = !diagnosis->is_final ? 0 : now->ended_ns ? now->ended_ns : chief->now;
}

const Timing *chief_timing(const struct chief *chief, uint64_t attempt)
{
    for (size_t i = chief->timing_count; i-- > 0;)
        if (chief->timings[i].attempt == attempt)
            return &chief->timings[i].timing;
    return NULL;
}

void chief_describe_cost(const struct chief *chief, struct buf *out)
{
    if (!chief->timing_count)
        return;
    AUTO_FREE Timing *all = xcalloc(chief->timing_count, sizeof *all);
    for (size_t i = 0; i < chief->timing_count; i++)
        all[i] = chief->timings[i].timing;
    uint64_t end_ns = present(chief)->ended_ns ? present(chief)->ended_ns : chief->now;
    struct goodput goodput = goodput_of(all, chief->timing_count, all[0].began_ns, end_ns, NULL);
    goodput_to_text(out, &goodput);
}
