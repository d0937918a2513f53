#include "roster/printed.h"

#include "roster/chief.h"

static uint64_t earlier_by(uint64_t now, uint64_t age)
{
    return age < now ? now - age : 1;
}

static void set_row(struct chief *chief, size_t rank, int64_t step, uint64_t time)
{
    struct member_row *member = &chief->roster.members[rank];
    member->step = step;
    member->progress_ns = time;
    member->revision = ++chief->roster.revision;
    chief->holders[rank].printed.fills_row = time;
}

static void clear_row(struct chief *chief, size_t rank)
{
    if (chief->holders[rank].printed.fills_row)
        set_row(chief, rank, -1, 0);
}

bool printed_is_overruled(const struct chief *chief)
{
    return chief->printed.posted_at && chief->printed.posted_at >= chief->attempt_began_at;
}

void printed_note_post(struct chief *chief, uint64_t time)
{
    if (time > chief->printed.posted_at)
        chief->printed.posted_at = time;
    if (!chief->printed.fills_rows || !printed_is_overruled(chief))
        return;
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        clear_row(chief, rank);
    chief->printed = (struct printed_job){.posted_at = chief->printed.posted_at};
}

/* As with posted metrics, the lowest rank that gives one leads for as long as it is here. */
static void take_loss(struct chief *chief, size_t rank, double loss)
{
    struct printed_job *job = &chief->printed;
    if (job->loss_rank && rank >= job->loss_rank &&
        chief->holders[job->loss_rank - 1].printed.fills_row &&
        chief->roster.members[job->loss_rank - 1].state == MEMBER_PRESENT)
        return;
    job->loss_rank = rank + 1;
    job->loss = loss;
    job->is_loss_unrecorded = true;
}

bool printed_take_check_in(struct chief *chief, const CheckIn *check_in, uint64_t now)
{
    size_t rank = check_in->rank;
    struct printed_rank *known = &chief->holders[rank].printed;
    const PrintedProgress *printed = check_in->printed;
    bool has_posted = HAS(check_in, progress_ago_ns);
    /* Work that is still going on belongs to this attempt, however long ago it posted. */
    if (has_posted)
        printed_note_post(chief, (enum member_state)check_in->state == MEMBER_PRESENT
                                     ? now
                                     : earlier_by(now, check_in->progress_ago_ns));
    if (!printed || has_posted) {
        clear_row(chief, rank);
        return false;
    }
    if (printed->stamp != known->stamp && !printed_is_overruled(chief)) {
        set_row(chief, rank, printed->step < 0 ? -1 : printed->step,
                earlier_by(now, printed->ago_ns));
        known->total_steps = printed->total_steps;
        if (printed->loss_stamp && printed->loss_stamp != known->loss_stamp)
            take_loss(chief, rank, printed->loss);
        chief->printed.fills_rows = chief->printed.is_unrecorded = true;
    }
    known->stamp = printed->stamp;
    known->loss_stamp = printed->loss_stamp;
    return known->fills_row;
}
