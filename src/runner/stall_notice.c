#include "stall_notice.h"

#include "base/clock.h"
#include "base/log.h"
#include "diagnosis/text.h"

/* The last of the ranks' samples arrive within this time, and may put a name to the stall. */
#define ANNOUNCE_DELAY SECOND

static void announce(void *context)
{
    struct stall_notice *notice = context;
    const Diagnosis *diagnosis = notice->latest(notice->context);
    if (!diagnosis || diagnosis_is_bad(diagnosis))
        return;
    if (diagnosis->state != DIAGNOSIS_STATE(STALLED)) {
        if (notice->was_printed)
            print_error("the stall has ended, and the job is running again");
        notice->was_printed = notice->was_named = false;
        return;
    }
    const Group *cause = diagnosis->cause;
    bool is_ours =
        !notice->member || (cause && HAS(cause, member) && cause->member == notice->member);
    if (!is_ours || (notice->was_printed && (notice->was_named || !cause)))
        return;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, cause ? "the job has stalled: " : "");
    diagnosis_to_text(&text, diagnosis);
    print_error_lines(buf_text(&text));
    notice->was_printed = true;
    notice->was_named = cause;
}

void stall_notice_init(struct stall_notice *notice, struct event_base *loop, uint64_t stop_after,
                       const Diagnosis *(*latest)(void *), void (*stop)(void *), void *context)
{
    *notice = (struct stall_notice){.latest = latest, .context = context, .stop_after = stop_after};
    timer_init(&notice->announce, loop, announce, notice);
    timer_init(&notice->stop, loop, stop, context);
}

void stall_notice_free(struct stall_notice *notice)
{
    timer_free(&notice->announce);
    timer_free(&notice->stop);
}

void stall_notice_follow(struct stall_notice *notice, long member, struct tracker *tracker)
{
    const Diagnosis *diagnosis = notice->latest(notice->context);
    notice->member = member;
    if (tracker)
        tracker_note_failure(tracker, diagnosis_is_bad(diagnosis));
    if (diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        if (!notice->is_stalled && notice->stop_after)
            timer_start(&notice->stop, notice->stop_after);
        notice->is_stalled = true;
        timer_start_by(&notice->announce, diagnosis->cause ? 0 : ANNOUNCE_DELAY);
    } else if (notice->is_stalled && !diagnosis_is_bad(diagnosis)) {
        /* A failure leaves the timer running, since another member may have stopped first. */
        notice->is_stalled = false;
        timer_start(&notice->announce, 0);
        timer_stop(&notice->stop);
        if (tracker)
            tracker_note_recovery(tracker);
    }
}
