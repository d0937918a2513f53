/* Whether a world has stalled. stall_rules.c says who is the cause. */
#include "stall.h"

#include <stdlib.h>

#include "base/text.h"
#include "notes.h"
#include "stall_rules.h"
#include "wording.h"

static int compare_positions(const void *left, const void *right)
{
    const GroupCount *a = ((const struct position *)left)->count,
                     *b = ((const struct position *)right)->count;
    int order = strcmp(a->name, b->name);
    if (!order)
        order = (a->count < b->count) - (a->count > b->count);
    return order ? order : strcmp(a->operation, b->operation);
}

static void list_positions(struct stall *s)
{
    size_t most = 0;
    for (size_t i = 0; i < s->watched.count; i++)
        most +=
            subject_sample(s->watched.items[i]) ? subject_sample(s->watched.items[i])->n_groups : 0;
    s->positions = arena_array(s->arena, most, sizeof *s->positions);
    for (size_t i = 0; i < s->watched.count; i++) {
        const Sample *sample = subject_sample(s->watched.items[i]);
        for (size_t j = 0; sample && j < sample->n_groups; j++)
            s->positions[s->position_count++] =
                (struct position){sample->groups[j], s->watched.items[i]};
    }
    if (most)
        qsort(s->positions, most, sizeof *s->positions, compare_positions);
}

static bool do_counts_differ(const struct stall *s)
{
    for (size_t i = 1; i < s->position_count; i++) {
        const GroupCount *a = s->positions[i - 1].count, *b = s->positions[i].count;
        if (text_equal(a->name, b->name) && a->count != b->count)
            return true;
    }
    return false;
}

static bool has_waiter(const struct stall *s)
{
    for (size_t i = 0; i < s->watched.count; i++) {
        const struct subject *subject = s->watched.items[i];
        /* A stack that keeps changing passes through such frames without waiting there. */
        bool stays = subject->process->is_idle || (s->watched.count > 1 && !s->hides_waits);
        if (subject_waits_in_a_group(subject, NULL) ||
            (subject_is_waiting(subject, NULL) && subject->process->has_joined && stays))
            return true;
    }
    return false;
}

static bool are_all_idle(const struct stall *s)
{
    for (size_t i = 0; i < s->watched.count; i++) {
        const Process *process = s->watched.items[i]->process;
        if (!process->is_idle || !process->has_joined || process->is_mute)
            return false;
    }
    return !s->unwatched.count;
}

static bool is_compiling(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_sample(subject) && subject_sample(subject)->is_compiling &&
           !subject_is_waiting(subject, NULL);
}

static void note_idleness(struct stall *s)
{
    const Sample *sample = subject_sample(s->watched.first);
    const char *place = sample && sample->n_stack ? sample->stack[sample->n_stack - 1] : NULL;
    note_add(s->diagnosis, NOTE(IDLE), s->watched,
             arena_printf(s->arena, "standing still, with none seen to wait for a peer%s%s",
                          place ? "; the first is at " : "", place ? place : ""),
             s->arena);
}

/* Where ranks stand still for a reason that is no stall, it leaves a note. */
static bool has_stalled(struct stall *s)
{
    for (size_t i = 0; i < s->watched.count; i++) {
        const Process *process = s->watched.items[i]->process;
        if (!process->still_since_ns)
            return false;
        s->uses_gpu |= process->uses_gpu;
        s->hides_waits |= process->hides_waits;
    }
    if (!s->watched.count)
        return false;
    struct selection compiling = select_subjects(s->subjects, is_compiling, NULL, s->arena);
    if (compiling.count) {
        if (has_waiter(s))
            note_add(s->diagnosis, NOTE(WORKING_ALONE), compiling,
                     "still compiling, while others wait", s->arena);
        return false;
    }
    list_positions(s);
    if (has_waiter(s) || stall_odd_one_out(s).count)
        return true;
    if (!are_all_idle(s))
        return false;
    /* Where waits may leave no record, a rank that is ahead of its group is taken to wait. */
    if (do_counts_differ(s) && (!s->uses_gpu || s->hides_waits))
        return true;
    note_idleness(s);
    return false;
}

static void add_waiters(struct stall *s)
{
    Diagnosis *diagnosis = s->diagnosis;
    struct selection waiters = select_subjects(s->subjects, subject_is_watched, NULL, s->arena);
    if (!waiters.count)
        return;
    Group *group = group_of(waiters, KIND(WAITING), s->arena);
    SET(group, time_ns, waiters.first->process->still_since_ns);
    diagnosis->others = arena_alloc(s->arena, sizeof *diagnosis->others);
    diagnosis->others[diagnosis->n_others++] = group;
}

static void add_suspects(struct stall *s, struct buf *summary, struct selection suspects,
                         const char *words)
{
    if (!suspects.count)
        return;
    buf_putc(summary, ' ');
    wording_add_who(summary, group_of(suspects, KIND(HANG), s->arena));
    buf_printf(summary, " %s, so the cause may be there.", words);
}

static bool shows_no_wait(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_sample(subject) && !subject_is_waiting(subject, NULL);
}

static void summarize_undecided(struct stall *s, struct buf *summary)
{
    buf_puts(summary, "The job has stalled, and the evidence singles out no rank.");
    if (s->remark)
        buf_printf(summary, " Its ranks called different collectives: %s.", s->remark);
    add_suspects(s, summary, s->unwatched, "gave no counts");
    add_suspects(s, summary, select_subjects(s->subjects, subject_is_mute, NULL, s->arena),
                 "stopped reporting");
    struct selection others = select_subjects(s->subjects, shows_no_wait, NULL, s->arena);
    if (s->uses_gpu && !s->hides_waits && others.count < s->watched.count)
        add_suspects(s, summary, others, "showed no wait for a peer");
}

bool find_stall(struct subjects world, Diagnosis *diagnosis, struct buf *summary,
                struct arena *arena)
{
    struct stall s = {.subjects = world,
                      .watched = select_subjects(world, subject_is_watched, NULL, arena),
                      .unwatched = select_subjects(world, subject_is_unwatched, NULL, arena),
                      .diagnosis = diagnosis,
                      .arena = arena};
    if (!has_stalled(&s))
        return false;
    diagnosis->state = DIAGNOSIS_STATE(STALLED);
    stall_find_cause(&s);
    if (!diagnosis->cause)
        summarize_undecided(&s, summary);
    add_waiters(&s);
    if (diagnosis->cause) {
        wording_add_sentence(summary, diagnosis->cause, s.remark);
        wording_add_victims(summary, diagnosis->others, diagnosis->n_others);
    }
    return true;
}
