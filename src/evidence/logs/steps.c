/* Decides which of the counters in a job's output is its step, and counts on across epochs. */
#include "evidence/logs/steps.h"

#include <math.h>

#include "scan.h"
#include "step_shapes.h"

/* Beyond this, JSON parsers lose digits, and no run gets there. */
#define MOST_STEPS (INT64_C(1) << 53)

static void take_loss(struct step_tracker *tracker, const struct step_line *line, bool is_new_step)
{
    bool is_same = tracker->loss == line->loss || (isnan(tracker->loss) && isnan(line->loss));
    if (!line->has_loss || (tracker->loss_revision && is_same && !is_new_step))
        return;
    tracker->loss = line->loss;
    tracker->loss_revision = ++tracker->revision;
}

static void take(struct step_tracker *tracker, const struct step_line *line,
                 enum step_certainty certainty, int64_t step, int64_t total)
{
    bool is_new_step = tracker->certainty == STEPS_NONE || step != tracker->step;
    tracker->revision += is_new_step || total != tracker->total;
    tracker->step = step;
    tracker->total = total;
    if (certainty > tracker->certainty)
        tracker->certainty = certainty;
    take_loss(tracker, line, is_new_step);
}

static void read_stated(struct step_tracker *tracker, const struct step_line *line)
{
    /* A count that differs from the step is within an epoch, and then so is the total. */
    bool has_total = line->total > 0 && (line->count == NO_NUMBER || line->count == line->step);
    take(tracker, line, STEPS_STATED, line->step, has_total ? line->total : 0);
}

static int64_t steps_in(int64_t epochs, int64_t size)
{
    return epochs > 0 && epochs < MOST_STEPS / size ? epochs * size : 0;
}

static void read_epoch_bar(struct step_tracker *tracker, const struct step_line *line)
{
    bool is_followed = tracker->certainty == STEPS_EPOCH_BAR;
    if (is_followed && line->epoch == tracker->bar.epoch) {
        /* Lightning empties its bar before it names the next epoch. Keras evaluates unheaded. */
        bool cannot_go_back = !line->count || line->form == FORM_HEADED_BAR;
        if (line->total != tracker->bar.size ||
            (line->count < tracker->bar.count && cannot_go_back))
            return;
    }
    bool was_from_zero = tracker->counts_epochs_from_zero;
    tracker->counts_epochs_from_zero |= line->counts_epochs_from_zero || !line->epoch;
    int64_t done = line->epoch - !tracker->counts_epochs_from_zero;
    if (is_followed && line->epoch == tracker->bar.epoch + 1)
        tracker->bar.steps_before += tracker->bar.size;
    else if (!is_followed || line->epoch != tracker->bar.epoch ||
             was_from_zero != tracker->counts_epochs_from_zero)
        tracker->bar.steps_before = steps_in(done, line->total);
    tracker->bar.epoch = line->epoch;
    tracker->bar.count = line->count;
    tracker->bar.size = line->total;
    int64_t ahead = steps_in(line->epochs - done, line->total);
    take(tracker, line, STEPS_EPOCH_BAR, tracker->bar.steps_before + line->count,
         ahead ? tracker->bar.steps_before + ahead : 0);
}

/* Transformers names none of its bars, so evaluation differs only in its size and its place. */
static bool replaces_bar(const struct step_tracker *tracker, const struct step_line *line,
                         enum step_certainty certainty)
{
    if (certainty != tracker->certainty)
        return certainty > tracker->certainty;
    if (tracker->bar.count < tracker->bar.size)
        return false;
    return certainty == STEPS_BARE_BAR &&
           (!tracker->loss_revision || line->total > tracker->bar.size);
}

static void read_plain_bar(struct step_tracker *tracker, const struct step_line *line)
{
    enum step_certainty certainty =
        line->has_loss || line->is_named_training ? STEPS_TRAINING_BAR : STEPS_BARE_BAR;
    if (line->total != tracker->bar.size) {
        if (!replaces_bar(tracker, line, certainty))
            return;
        tracker->bar.steps_before = 0;
    } else if (line->count < tracker->bar.count) {
        /* A bar that is not left on screen may never be drawn full. */
        bool starts_again =
            tracker->bar.count * 10 >= line->total * 9 && line->count * 2 <= tracker->bar.count;
        if (certainty < tracker->certainty && (starts_again || !line->count))
            return;
        if (starts_again)
            tracker->bar.steps_before += line->total;
    }
    tracker->bar.count = line->count;
    tracker->bar.size = line->total;
    take(tracker, line, certainty, tracker->bar.steps_before + line->count,
         tracker->bar.steps_before ? 0 : line->total);
}

static void read_bar(struct step_tracker *tracker, struct step_line *line)
{
    if (line->form == FORM_HEADED_BAR && tracker->has_heading) {
        line->epoch = tracker->heading_epoch;
        line->epochs = tracker->heading_epochs;
    }
    if (!line->total || tracker->certainty == STEPS_STATED)
        return;
    if (line->epoch != NO_NUMBER)
        read_epoch_bar(tracker, line);
    else if (tracker->certainty < STEPS_EPOCH_BAR)
        read_plain_bar(tracker, line);
}

static void read_remark(struct step_tracker *tracker, const struct step_line *line)
{
    if (tracker->certainty == STEPS_BARE_BAR)
        tracker->certainty = STEPS_TRAINING_BAR;
    take_loss(tracker, line, true);
}

void step_tracker_read(struct step_tracker *tracker, const char *text, bool is_finished)
{
    struct step_line line;
    if (!step_line_parse(text, &line))
        return;
    if (line.form == FORM_TQDM || line.form == FORM_HEADED_BAR) {
        read_bar(tracker, &line);
        /* A bar leaves its line open, so whatever is printed next may follow it there. */
        const char *after = line.form == FORM_TQDM ? skip_past(line.rest, "]") : NULL;
        if (!after || !*after || !step_line_parse(after, &line))
            return;
    }
    if (!is_finished)
        return;
    if (line.form == FORM_STATED) {
        read_stated(tracker, &line);
    } else if (line.form == FORM_REMARK) {
        read_remark(tracker, &line);
    } else if (line.form == FORM_HEADING) {
        tracker->has_heading = true;
        tracker->heading_epoch = line.epoch;
        tracker->heading_epochs = line.epochs;
    }
}
