/* Whether a world has stalled. stall_rules.c says who is the cause. */
#include "stall.h"

#include "base/clock.h"
#include "network.h"
#include "notes.h"
#include "odd_one_out.h"
#include "stall_rules.h"
#include "wording.h"

static bool do_counts_differ(const struct stall_facts *facts)
{
    for (const struct process_group *group = facts->groups; group; group = group->next)
        if (group->lowest != group->highest)
            return true;
    return false;
}

static bool has_waiter(const struct stall_facts *facts)
{
    for (size_t i = 0; i < facts->watched.count; i++) {
        const struct subject *subject = facts->watched.items[i];
        /* A stack that keeps changing passes through such frames without waiting there. */
        bool stays = subject->process->is_idle || (facts->watched.count > 1 && !facts->hides_waits);
        if (subject_waits_in_a_group(subject) ||
            (subject_is_waiting(subject) && subject_has_joined(subject) && stays))
            return true;
    }
    return false;
}

static bool is_idle(const struct subject *subject)
{
    return subject->process->is_idle && subject_has_joined(subject) && !subject->process->is_mute;
}

static bool is_at_work(const struct subject *subject)
{
    const Sample *sample = subject_sample(subject);
    return subject_shows_no_wait(subject) && !subject_raised_inside(subject) &&
           (subject->process->is_working || sample->is_compiling || sample->is_at_prompt);
}

/* A server's first rank waits for a request, and its others for that to be broadcast. */
static bool is_serving(const struct subject *subject)
{
    const Sample *sample = subject_sample(subject);
    for (size_t i = 0; sample && i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting)
            return strcmp(sample->groups[i]->operation, "broadcast") == 0;
    return sample && sample->awaits_input;
}

static const char *place_of(const struct subject *subject, const char *words, struct arena *arena)
{
    const Sample *sample = subject_sample(subject);
    return sample && sample->n_stack
               ? arena_printf(arena, "%s%s", words, sample->stack[sample->n_stack - 1])
               : "";
}

static void note_idleness(Diagnosis *diagnosis, struct subjects idle)
{
    note_add(diagnosis, NOTE(IDLE), idle,
             arena_printf(idle.arena, "idle, with no work that waits for a peer%s",
                          place_of(idle.first, "; the first is at ", idle.arena)));
}

static void note_work(Diagnosis *diagnosis, struct subjects workers, struct subjects waiters,
                      uint64_t now)
{
    const Sample *sample = subject_sample(workers.first);
    uint64_t since_ns = workers.first->process->still_since_ns;
    AUTO_BUF struct buf words = {0};
    buf_printf(&words, "working alone while others wait, %s%s. ",
               sample->is_at_prompt   ? "in a debugger"
               : sample->is_compiling ? "compiling"
                                      : "printing, reading or writing",
               place_of(workers.first, " at ", workers.arena));
    wording_add_who(&words, group_of(waiters, KIND(WAITING)));
    buf_printf(&words, " waited %u s or more",
               now > since_ns ? (unsigned)((now - since_ns) / SECOND) : 0);
    note_add(diagnosis, NOTE(WORKING_ALONE), workers, buf_text(&words));
}

/* Where ranks stand still for a reason that is no stall, it leaves a note. */
static bool has_stalled(const struct stall_facts *facts, uint64_t now, Diagnosis *diagnosis)
{
    struct subjects workers = subjects_where(facts->watched, is_at_work);
    if (workers.count) {
        if (has_waiter(facts))
            note_work(diagnosis, workers, subjects_where(facts->watched, subject_is_waiting), now);
        return false;
    }
    if (subjects_count(facts->watched, is_serving) == facts->watched.count &&
        subjects_count(facts->watched, subject_shows_no_wait) && !facts->unwatched.count &&
        subject_has_joined(facts->watched.first)) {
        note_idleness(diagnosis, facts->watched);
        return false;
    }
    if (has_waiter(facts) || stall_odd_one_out(facts).count)
        return true;
    if (facts->unwatched.count || subjects_count(facts->watched, is_idle) < facts->watched.count)
        return false;
    /* Where waits may leave no record, a rank that is ahead of its group is taken to wait. */
    if (do_counts_differ(facts) && (!facts->uses_gpu || facts->hides_waits))
        return true;
    note_idleness(diagnosis, facts->watched);
    return false;
}

static void add_waiters(Diagnosis *diagnosis, struct subjects waiters)
{
    if (!waiters.count)
        return;
    Group *group = group_of(waiters, KIND(WAITING));
    SET(group, time_ns, waiters.first->process->still_since_ns);
    diagnosis->others = arena_alloc(waiters.arena, sizeof *diagnosis->others);
    diagnosis->others[diagnosis->n_others++] = group;
}

static void add_suspects(struct buf *summary, struct subjects suspects, const char *words)
{
    if (!suspects.count)
        return;
    buf_putc(summary, ' ');
    wording_add_who(summary, group_of(suspects, KIND(HANG)));
    buf_printf(summary, " %s, so the cause may be there.", words);
}

/* Returns the watched ranks on which it casts no doubt. */
static struct subjects summarize_undecided(const struct stall_facts *facts, const char *mismatch,
                                           struct buf *summary)
{
    buf_puts(summary, "The job has stalled, and the evidence singles out no rank.");
    if (mismatch)
        buf_printf(summary, " Its ranks called different collectives: %s.", mismatch);
    struct subjects mute = subjects_where(facts->watched, subject_is_mute);
    struct subjects others = subjects_where(facts->watched, subject_shows_no_wait);
    if (!facts->uses_gpu || facts->hides_waits || others.count == facts->watched.count)
        others.count = 0;
    add_suspects(summary, facts->unwatched, "gave no counts");
    add_suspects(summary, mute, "stopped reporting");
    add_suspects(summary, others, "showed no wait for a peer");
    return subjects_without(subjects_without(facts->watched, mute), others);
}

bool find_stall(struct subjects world, uint64_t now, Diagnosis *diagnosis, struct buf *summary)
{
    struct stall_facts facts = {world, subjects_where(world, subject_is_watched),
                                .unwatched = subjects_where(world, subject_is_unwatched)};
    for (size_t i = 0; i < facts.watched.count; i++) {
        const Process *process = facts.watched.items[i]->process;
        if (!process->still_since_ns)
            return false;
        facts.uses_gpu |= process->uses_gpu;
        facts.hides_waits |= process->hides_waits;
    }
    facts.groups = process_groups_of(facts.watched, subject_sample);
    if (!facts.watched.count || !has_stalled(&facts, now, diagnosis))
        return false;
    struct candidate cause = network_review(stall_find_cause(&facts), world);
    /* Ranks that have trained together for a time do not stop for a difference alone. */
    if (cause.group || cause.remark || is_world_forming(world))
        cause = odd_one_out_review(cause, world);
    diagnosis->state = DIAGNOSIS_STATE(STALLED);
    if (!cause.group) {
        add_waiters(diagnosis, summarize_undecided(&facts, cause.remark, summary));
        return true;
    }
    add_waiters(diagnosis, subjects_without(facts.watched, cause.who));
    candidate_adopt(cause, diagnosis, summary);
    wording_add_victims(summary, diagnosis->others, diagnosis->n_others);
    return true;
}
