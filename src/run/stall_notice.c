#include "stall_notice.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "diagnosis/text.h"
#include "diagnosis/verdict.h"

/* The last of the ranks' samples arrive within this time, and may put a name to the stall. */
#define ANNOUNCE_DELAY SECOND

/* A note's first words say what it is, and any details come later. */
enum { NOTE_KEY_BYTES = 24 };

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
    if (diagnosis->reporter != notice->member ||
        (notice->was_printed && (notice->was_named || !cause)))
        return;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, cause ? "the job has stalled: " : "");
    diagnosis_to_text(&text, diagnosis);
    print_error_lines(buf_text(&text));
    notice->was_printed = true;
    notice->was_named = cause;
}

/* Whom a note is about changes as members report, and what it says after that does not. */
static void announce_notes(void *context)
{
    struct stall_notice *notice = context;
    const Diagnosis *diagnosis = notice->latest(notice->context);
    /* A member makes a verdict of its own only when it has no chief. */
    if (!diagnosis || diagnosis->reporter != notice->member)
        return;
    for (size_t i = 0; i < diagnosis->n_notes; i++) {
        const char *text = diagnosis->notes[i]->text, *words = strstr(text, ": ");
        bool is_of_setup = diagnosis->notes[i]->kind >= NOTE(DIFFERS);
        AUTO_FREE char *key =
            xstrndup(words ? words : text,
                     strnlen(words ? words : text, is_of_setup ? SIZE_MAX : NOTE_KEY_BYTES));
        if (strstr(buf_text(&notice->notes_printed), key) ||
            (notice->has_said_blind && diagnosis->notes[i]->kind == NOTE(BLIND)))
            continue;
        buf_puts(&notice->notes_printed, key);
        AUTO_BUF struct buf line = {0};
        buf_add_printable(&line, text);
        print_error("%s", buf_text(&line));
    }
}

void stall_notice_init(struct stall_notice *notice, struct event_base *loop, uint64_t stop_after,
                       const Diagnosis *(*latest)(void *), void (*stop)(void *), void *context)
{
    *notice = (struct stall_notice){
        .latest = latest, .context = context, .member = -1, .stop_after = stop_after};
    timer_init(&notice->announce, loop, announce, notice);
    timer_init(&notice->announce_notes, loop, announce_notes, notice);
    timer_init(&notice->stop, loop, stop, context);
}

void stall_notice_free(struct stall_notice *notice)
{
    announce_notes(notice);
    timer_free(&notice->announce);
    timer_free(&notice->announce_notes);
    timer_free(&notice->stop);
    buf_free(&notice->notes_printed);
}

void stall_notice_reset(struct stall_notice *notice)
{
    notice->is_stalled = notice->was_printed = notice->was_named = false;
    timer_stop(&notice->announce);
    timer_stop(&notice->stop);
}

void stall_notice_follow(struct stall_notice *notice, struct tracker *tracker)
{
    const Diagnosis *diagnosis = notice->latest(notice->context);
    if (tracker)
        tracker_note_failure(tracker, diagnosis_is_bad(diagnosis));
    if (diagnosis->n_notes)
        timer_start_by(&notice->announce_notes, ANNOUNCE_DELAY);
    if (diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        bool is_another_tasks = tracker && tracker_is_own_world(tracker) &&
                                !diagnosis_involves(diagnosis, notice->member);
        if (!notice->is_stalled && notice->stop_after && !is_another_tasks)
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
