/*
 * Steps take equally long on every rank of a synchronous job. But whoever comes last to a
 * collective hardly waits in it, so the straggler is the rank that waits much less than the rest.
 * Each rank measures its own waiting, and no clocks need agree.
 */
#include <stdlib.h>

#include "hardware.h"
#include "notes.h"
#include "stall.h"
#include "watched.h"
#include "wording.h"

/* In percent of the time. The first is a fifth, less the error of sampling. */
static const struct thresholds {
    uint32_t usual_wait, gap, gap_in_each_quarter;
} to_name = {18, 13, 8}, to_keep_naming = {12, 8, 0};

/* A pipeline has slowed once it is down to this share of its usual pace. */
enum { SLOW_PACE_PERCENT = 60 };

static uint32_t wait_of(const struct subject *subject)
{
    return subject->process->waiting_percent;
}

static int compare_waits(const void *left, const void *right)
{
    const struct subject *a = *(struct subject *const *)left, *b = *(struct subject *const *)right;
    return wait_of(a) != wait_of(b) ? (int)wait_of(a) - (int)wait_of(b) : (a > b) - (a < b);
}

static bool is_stage(const struct subject *subject)
{
    return subject->process->is_stage;
}

/* A pipeline's stages may differ by design, so each is compared with its own past. */
static bool has_become_slow(const Process *slow, const Process *other, uint32_t gap)
{
    return slow->pace_percent <= SLOW_PACE_PERCENT &&
           other->waiting_percent >= other->usual_waiting_percent + gap &&
           slow->waiting_percent < slow->usual_waiting_percent + gap;
}

bool find_straggler(struct subjects world, const Diagnosis *latest, Diagnosis *diagnosis,
                    struct buf *summary)
{
    struct subjects ranks = subjects_where(world, subject_is_watched);
    if (ranks.count < 2 || subjects_count(world, subject_is_unwatched))
        return false;
    for (size_t i = 0; i < ranks.count; i++)
        if (!HAS(ranks.items[i]->process, waiting_percent))
            return false;
    qsort(ranks.items, ranks.count, sizeof *ranks.items, compare_waits);

    const struct thresholds *least =
        latest && latest->state == DIAGNOSIS_STATE(SLOW) ? &to_keep_naming : &to_name;
    /* A machine's ranks can be slow together, so they end at the first wide gap. */
    size_t count = 1;
    while (count <= ranks.count / 2 &&
           wait_of(ranks.items[count]) < wait_of(ranks.items[count - 1]) + least->gap)
        count++;
    if (count > ranks.count / 2)
        return false;
    const struct subject *slow = ranks.items[count - 1];
    const struct subject *usual = ranks.items[(count + ranks.count) / 2];
    uint32_t extra = wait_of(usual) - wait_of(slow);
    if (wait_of(usual) < least->usual_wait || extra < wait_of(slow) ||
        usual->process->least_waiting_percent <
            slow->process->least_waiting_percent + least->gap_in_each_quarter)
        return false;

    if (subjects_count(ranks, is_stage) &&
        !has_become_slow(slow->process, usual->process, least->gap_in_each_quarter))
        return false;

    diagnosis->state = DIAGNOSIS_STATE(SLOW);
    struct candidate cause = candidate_of(
        (struct subjects){ranks.items, count, ranks.items[0], world.arena}, KIND(SLOW), NULL);
    candidate_add_evidence(
        cause, "It has lately spent %u%% of its time in collectives, and the others %u%%.",
        wait_of(slow), wait_of(usual));
    hardware_explain_slowness(&cause);
    candidate_adopt(cause, diagnosis, summary);
    note_add(diagnosis, NOTE(SLOW), cause.who,
             arena_printf(world.arena,
                          "slower than the other ranks, which cost about %u%% of the time", extra));
    return true;
}
