#include "health.h"

#include "base/clock.h"
#include "followers.h"
#include "notes.h"
#include "stall.h"
#include "watched.h"
#include "wording.h"

#define SIGNAL_HANDLING (2 * MINUTE)

struct checkup {
    const struct inquiry *inquiry;
    struct subjects subjects;
    Diagnosis *diagnosis;
};

static size_t count_members(const struct inquiry *inquiry, unsigned statuses)
{
    size_t count = 0;
    for (size_t i = 0; i < inquiry->member_count; i++)
        count += statuses >> inquiry->members[i]->status & 1;
    return count;
}

static bool is_absent(const struct subject *subject)
{
    return subject->member->status == EVIDENCE_STATUS(NOT_READY);
}

static bool has_given_up(const struct subject *subject)
{
    return subject->standing == STANDING_VICTIM || subject->standing == STANDING_EXTERNAL ||
           (subject->process && subject->process->gone_ns);
}

static bool stands_still(const struct subject *subject)
{
    return subject_is_watched(subject) && subject->process->still_since_ns;
}

/* A handler may call collectives, and the job that it is ending has not recovered. */
static bool was_just_signalled(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->member_count; i++)
        if (inquiry->members[i]->stopped_ns ||
            (inquiry->members[i]->outside_signal &&
             inquiry->now < inquiry->members[i]->outside_signal_ns + SIGNAL_HANDLING))
            return true;
    return false;
}

/* Waiters that time out have stopped waiting, but that is no recovery. */
static bool is_stall_ending_badly(struct checkup *c)
{
    const Diagnosis *latest = c->inquiry->latest;
    if (!latest || latest->state != DIAGNOSIS_STATE(STALLED))
        return false;
    return was_just_signalled(c->inquiry) ||
           (subjects_count(c->subjects, has_given_up) &&
            subjects_count(c->subjects, stands_still) &&
            (!latest->cause || stall_stands(c->subjects, latest)));
}

static bool find_trouble(struct checkup *c, struct buf *summary)
{
    struct subjects world = {0};
    while (subjects_next_world(c->subjects, &world))
        if (find_stall(world, c->inquiry->now, c->diagnosis, summary))
            return true;
    world = (struct subjects){0};
    while (subjects_next_world(c->subjects, &world))
        if (find_straggler(world, c->inquiry->latest, c->diagnosis, summary))
            return true;
    return false;
}

static void describe_running(struct checkup *c, struct buf *summary)
{
    if (is_stall_ending_badly(c)) {
        *c->diagnosis = *c->inquiry->latest;
        buf_puts(summary, c->diagnosis->summary);
        return;
    }
    if (!find_trouble(c, summary)) {
        c->diagnosis->state = DIAGNOSIS_STATE(RUNNING);
        buf_puts(summary, "The job is running.");
        struct subjects absent = subjects_where(c->subjects, is_absent);
        if (absent.count) {
            buf_putc(summary, ' ');
            wording_add_who(summary, group_of(absent, KIND(NEVER_CAME)));
            buf_puts(summary, " did not check in so far.");
        }
    }
    if (!c->diagnosis->cause)
        notes_add_to_summary(summary, c->diagnosis);
}

void describe_health(const struct inquiry *inquiry, struct subjects subjects, Diagnosis *diagnosis,
                     struct buf *summary)
{
    size_t logs = count_members(inquiry, 1U << EVIDENCE_STATUS(LOGGED));
    size_t ended = count_members(inquiry, 1U << EVIDENCE_STATUS(ENDED));
    size_t departed = count_members(inquiry, 1U << EVIDENCE_STATUS(DEPARTED));
    diagnosis->is_final = !inquiry->waiting_for &&
                          (logs + ended + departed == inquiry->member_count || inquiry->is_settled);
    if (inquiry->waiting_for) {
        diagnosis->state = DIAGNOSIS_STATE(STARTING);
        buf_printf(summary, "Waiting for the roster: %s.", inquiry->waiting_for);
    } else if (!diagnosis->is_final) {
        describe_running(&(struct checkup){inquiry, subjects, diagnosis}, summary);
    } else if (departed) {
        diagnosis->state = DIAGNOSIS_STATE(STOPPED);
        buf_puts(summary, "The job was stopped, with no outcome reported.");
    } else {
        diagnosis->state = DIAGNOSIS_STATE(FINISHED);
        if (logs || !ended)
            buf_puts(summary, "No failure was found.");
        else if (ended == inquiry->member_count)
            buf_puts(summary, "The job finished.");
        else
            buf_printf(summary, "%zu of %zu members finished. How the rest ended is not known.",
                       ended, inquiry->member_count);
    }
}
