#include "roster/steps.h"

#include "base/limits.h"
#include "rules.h"

static void set_row(struct chief *chief, size_t rank, int64_t step, uint64_t time)
{
    struct member_row *member = &chief->roster.members[rank];
    member->step = step < 0 ? -1 : step;
    member->progress_ns = time;
    member->revision = ++chief->roster.revision;
}

static bool are_printed_overruled(const struct chief *chief)
{
    return chief->steps.posted_at && chief->steps.posted_at >= chief->attempt_began_at;
}

void steps_note_post(struct chief *chief, uint64_t time)
{
    struct job_steps *job = &chief->steps;
    job->posted_at = time > job->posted_at ? time : job->posted_at;
    if (!job->are_printed || !are_printed_overruled(chief))
        return;
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        if (chief->holders[rank].steps.is_printed)
            set_row(chief, rank, -1, 0);
    kept_set(&job->unrecorded, NULL);
    *job = (struct job_steps){.posted_at = job->posted_at};
}

static void offer_lead(struct chief *chief, size_t rank, const ProgressReport *progress,
                       uint64_t since)
{
    struct job_steps *job = &chief->steps;
    const struct member_row *lead = job->lead ? &chief->roster.members[job->lead - 1] : NULL;
    if (lead && rank >= job->lead && lead->progress_ns && lead->state == MEMBER_PRESENT)
        return;
    AUTO_ARENA struct arena arena = {0};
    job->lead = rank + 1;
    const ProgressReport *merged = progress_merge(job->unrecorded.message, progress, since, &arena);
    kept_set(&job->unrecorded, merged->n_metrics > MAX_METRICS ? progress : merged);
}

void steps_take_check_in(struct chief *chief, const CheckIn *check_in, uint64_t now)
{
    size_t rank = check_in->rank;
    struct member_steps *known = &chief->holders[rank].steps, before = *known;
    const ProgressReport *progress = check_in->report->progress;
    if (!progress) {
        if (chief->roster.members[rank].progress_ns)
            set_row(chief, rank, -1, 0);
        *known = (struct member_steps){0};
        return;
    }
    uint64_t time = progress->ago_ns < now ? now - progress->ago_ns : 1;
    /* Work that is still going on belongs to this attempt, however long ago it posted. */
    if (!progress->is_printed)
        steps_note_post(chief, (enum member_state)check_in->state == MEMBER_PRESENT ? now : time);
    *known = (struct member_steps){progress->stamp, progress->total_steps, progress->is_printed};
    if (progress->stamp == before.stamp || (progress->is_printed && are_printed_overruled(chief)))
        return;
    set_row(chief, rank, progress->step, time);
    timing_note_step(chief, progress->step, time);
    chief->steps.are_printed = progress->is_printed;
    chief->steps.has_news = true;
    if (!progress->is_printed || progress->n_metrics)
        offer_lead(chief, rank, progress,
                   before.is_printed == known->is_printed ? before.stamp : 0);
}

ProgressReport *steps_take_news(struct chief *chief, struct arena *arena)
{
    struct job_steps *job = &chief->steps;
    if (!job->has_news)
        return NULL;
    ProgressReport *news = job->unrecorded.message ? message_copy(job->unrecorded.message, arena)
                                                   : progress_report_new(0, arena);
    kept_set(&job->unrecorded, NULL);
    job->has_news = false;
    news->is_printed = job->are_printed;
    /* Ranks can print different totals, and the run is at the slowest one's step. */
    long slowest = news->is_printed ? roster_lowest_step_rank(&chief->roster) : NO_RANK;
    if (news->is_printed)
        news->total_steps = slowest == NO_RANK ? -1 : chief->holders[slowest].steps.total;
    return news;
}
