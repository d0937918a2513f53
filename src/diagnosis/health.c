#include "health.h"

#include "groups.h"
#include "stall.h"
#include "wording.h"

struct checkup {
    const struct inquiry *inquiry;
    struct subjects subjects;
    Diagnosis *diagnosis;
    struct arena *arena;
};

static size_t count_members(const struct inquiry *inquiry, unsigned statuses)
{
    size_t count = 0;
    for (size_t i = 0; i < inquiry->member_count; i++)
        count += statuses >> inquiry->members[i]->status & 1;
    return count;
}

static bool has_no_counts(const struct subject *subject, UNUSED const struct subject *like)
{
    return subject->member->has_no_counts && subject_is_unwatched(subject, NULL);
}

static bool is_victim(const struct subject *subject, UNUSED const struct subject *like)
{
    return subject->standing == STANDING_VICTIM;
}

static bool stands_still(const struct subject *subject, UNUSED const struct subject *like)
{
    return subject_is_watched(subject, NULL) && subject->process->still_since_ns;
}

/* Waiters that time out have stopped waiting, but that is no recovery. */
static bool is_stall_timing_out(struct checkup *c)
{
    const Diagnosis *latest = c->inquiry->latest;
    return latest && latest->state == DIAGNOSIS_STATE(STALLED) &&
           select_subjects(c->subjects, is_victim, NULL, c->arena).count &&
           select_subjects(c->subjects, stands_still, NULL, c->arena).count;
}

static void describe_running(struct checkup *c, struct buf *summary)
{
    if (is_stall_timing_out(c)) {
        *c->diagnosis = *c->inquiry->latest;
        buf_puts(summary, c->diagnosis->summary);
        return;
    }
    if (find_stall(c->subjects, c->diagnosis, summary, c->arena) ||
        find_straggler(c->subjects, c->inquiry->latest, c->diagnosis, summary, c->arena))
        return;
    c->diagnosis->state = DIAGNOSIS_STATE(RUNNING);
    buf_puts(summary, "The job is running.");
    struct selection unwatched = select_subjects(c->subjects, has_no_counts, NULL, c->arena);
    if (!unwatched.count)
        return;
    buf_putc(summary, ' ');
    wording_add_who(summary, group_of(unwatched, KIND(HANG), c->arena));
    buf_puts(summary, " gave no counts of collectives, so a hang there cannot be seen.");
}

void describe_health(const struct inquiry *inquiry, struct subjects subjects, Diagnosis *diagnosis,
                     struct buf *summary, struct arena *arena)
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
        describe_running(&(struct checkup){inquiry, subjects, diagnosis, arena}, summary);
    } else if (departed) {
        diagnosis->state = DIAGNOSIS_STATE(STOPPED);
        buf_puts(summary, "The job was stopped, with no outcome reported.");
    } else {
        diagnosis->state = DIAGNOSIS_STATE(FINISHED);
        buf_puts(summary, logs || !ended ? "No failure was found."
                          : ended == inquiry->member_count
                              ? "The job finished."
                              : "The job finished, as far as is known.");
    }
}
