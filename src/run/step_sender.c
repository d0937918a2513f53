#include "step_sender.h"

#include <stdlib.h>

#include "base/clock.h"
#include "evidence/logs/steps.h"
#include "io/loop/timer.h"

#define SEND_INTERVAL SECOND
#define FIRST_DELAY (50 * MILLISECOND)

struct step_sender {
    struct log_reader *reader;
    struct attachment *attachment;
    struct step_tracker tracker;
    struct timer delay;
    uint64_t sent_revision, loss_stamp;
    bool has_finished;
};

static void send_news(void *context)
{
    struct step_sender *sender = context;
    const struct step_tracker *tracker = &sender->tracker;
    log_reader_peek_at_steps(sender->reader);
    if (tracker->revision == sender->sent_revision)
        return;
    AUTO_ARENA struct arena arena = {0};
    ProgressReport *report = progress_report_new(1, &arena);
    report->is_printed = true;
    /* A time, unlike a count, is not repeated by a helper that takes this one's place. */
    report->stamp = clock_wall();
    report->step = tracker->certainty == STEPS_NONE ? -1 : tracker->step;
    report->total_steps = tracker->total > 0 ? tracker->total : -1;
    if (tracker->loss_revision > sender->sent_revision)
        sender->loss_stamp = report->stamp;
    if (sender->loss_stamp) {
        MetricReport *loss = progress_add_metric(report, "loss", &arena);
        loss->value = tracker->loss;
        loss->stamp = sender->loss_stamp;
    }
    sender->sent_revision = tracker->revision;
    attachment_set_progress(sender->attachment, report);
    timer_start(&sender->delay, SEND_INTERVAL);
}

struct step_sender *step_sender_new(struct event_base *loop, struct log_reader *reader,
                                    struct attachment *attachment)
{
    struct step_sender *sender = xmalloc(sizeof *sender);
    *sender = (struct step_sender){.reader = reader, .attachment = attachment};
    timer_init(&sender->delay, loop, send_news, sender);
    log_reader_follow_steps(reader, &sender->tracker);
    return sender;
}

void step_sender_free(struct step_sender *sender)
{
    timer_free(&sender->delay);
    free(sender);
}

void step_sender_note_output(struct step_sender *sender)
{
    if (!sender->delay.due && !sender->has_finished)
        timer_start(&sender->delay, FIRST_DELAY);
}

void step_sender_stop(struct step_sender *sender)
{
    sender->has_finished = true;
    timer_stop(&sender->delay);
}

void step_sender_finish(struct step_sender *sender)
{
    if (!sender->has_finished)
        send_news(sender);
    step_sender_stop(sender);
}
