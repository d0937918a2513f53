#include "followers.h"

#include "base/clock.h"
#include "counts.h"
#include "diagnosis/evidence.h"
#include "groups.h"

/* A kernel's words go to stdout, and may be printed after the exception that they explain. */
#define TRAP_FLUSH (10 * SECOND)

/* These are the subjects' last changes, before any rule sees them. */
static struct subject *to_change(const struct subject *subject)
{
    return (struct subject *)subject;
}

static const Sample *any_sample(const struct subject *subject)
{
    return subject->process ? subject->process->sample : NULL;
}

static bool has_exited(const struct subject *subject)
{
    return subject->process && subject->process->exited_ns;
}

static const Sample *last_sample(const struct subject *subject)
{
    return has_exited(subject) ? subject->process->sample : NULL;
}

/* In the others a rank can do its part, and go on, without hearing from every peer. */
static bool needs_every_rank(const GroupCount *count)
{
    return strstr(count->operation, "all") || strstr(count->operation, "barrier") ||
           strstr(count->operation, "reduce_scatter");
}

/* Worlds of the same size, on the same port of different hosts, have groups of the same names. */
static bool do_counts_differ(const struct process_group *group)
{
    return group->highest > group->lowest &&
           group->size <= group->first->subject->process->world_size;
}

bool is_collective_broken(struct subjects all)
{
    for (struct subjects world = {0}; subjects_next_world(all, &world);)
        for (const struct process_group *group = process_groups_of(world, last_sample); group;
             group = group->next)
            if (do_counts_differ(group) && !group->first->subject->process->uses_gpu)
                return true;
    return false;
}

static void make_victim(const struct subject *subject, Kind kind)
{
    struct subject *victim = to_change(subject);
    if (subject->standing == STANDING_VICTIM)
        return;
    victim->standing = STANDING_VICTIM;
    victim->kind =
        subject->finding && HAS(subject->finding, later_kind) ? subject->finding->later_kind : kind;
}

/* What the kernel or a driver did to a rank is no way of giving up on a peer. */
static bool may_have_given_up(const struct subject *subject)
{
    bool was_printed = subject->line && !subject_raised_inside(subject);
    return subject->kind == KIND(EXCEPTION) || subject->kind == KIND(UNKNOWN) ||
           subject->kind == KIND(EXITED_EARLY) || subject->standing == STANDING_VICTIM ||
           (was_printed && has_exited(subject));
}

/* A watchdog such as faulthandler's exits without a word, and the last sample shows the wait. */
static bool was_ended_while_waiting(const struct position *at, const struct position *laggard)
{
    const struct subject *subject = at->subject;
    return subject->standing == STANDING_FATAL && subject->kind == KIND(UNKNOWN) &&
           at->count->is_waiting && needs_every_rank(at->count) && !subject->process->uses_gpu &&
           !subject_has_own_error(laggard->subject) &&
           !process_has_vanished(laggard->subject->process);
}

/* `laggard` has issued fewer of the group's collectives. */
static bool failed_for_want_of(const struct position *at, const struct position *laggard)
{
    const struct subject *subject = at->subject;
    if (!has_exited(subject))
        return was_ended_while_waiting(at, laggard);
    if (!may_have_given_up(subject))
        return false;
    const Finding *finding = subject->finding;
    if (subject->standing == STANDING_VICTIM || (finding && HAS(finding, later_kind)))
        return true;
    /* A collective that is still open was started in the background, and has not failed. */
    if (at->count->is_waiting || subject->process->uses_gpu)
        return false;
    /* The count of a peer that lives may be a second old. */
    if (!subject_raised_inside(subject))
        return has_exited(laggard->subject) ||
               (needs_every_rank(at->count) && subject->exit_code > 0);
    return needs_every_rank(at->count) &&
           (has_exited(laggard->subject) || subject->process->sample->is_waiting);
}

static const struct position *laggard_of(const struct process_group *group)
{
    const struct position *laggard = NULL;
    for (const struct position *at = group->first; at; at = at->next)
        if (at->count->count == group->lowest && !(laggard && has_exited(laggard->subject)))
            laggard = at;
    return laggard;
}

static void mark_by_counts(const struct process_group *group)
{
    const struct position *laggard = do_counts_differ(group) ? laggard_of(group) : NULL;
    uint64_t failed_in = 0;
    for (const struct position *at = group->first; at && laggard; at = at->next) {
        if (at->count->count == group->lowest)
            continue;
        bool has_failed = failed_for_want_of(at, laggard);
        if (has_failed)
            make_victim(at->subject,
                        has_exited(laggard->subject) && !at->subject->process->sample->is_waiting
                            ? KIND(PEER_LOST)
                            : KIND(COLLECTIVE_TIMEOUT));
        if ((has_failed || (at->count->is_waiting && !has_exited(at->subject))) &&
            at->count->count > failed_in)
            failed_in = at->count->count;
    }
    for (const struct position *at = group->first; at && failed_in; at = at->next) {
        if (at->count->count >= failed_in)
            continue;
        to_change(at->subject)->behind_in = at->count;
        to_change(at->subject)->count_of_others = failed_in;
    }
}

struct subjects subjects_in_group(struct subjects subjects, const Group *group)
{
    bool *is_in = subjects_new_flags(subjects);
    for (size_t i = 0; i < subjects.count; i++) {
        const struct subject *subject = subjects.items[i];
        /* Every world has ranks of the same numbers. */
        is_in[subject->number] =
            (!HAS(group, member) || subject->member->member == group->member) &&
            (ranges_have(TEXT_OR_NULL(group, ranks), subject->rank) ||
             (HAS(group, pid) && subject->pid == group->pid));
    }
    return subjects_flagged(subjects, is_in);
}

static bool has_moved(const struct subject *subject)
{
    return subject->process && subject->process->is_observed && !subject->process->still_since_ns;
}

bool stall_stands(struct subjects subjects, const Diagnosis *stall)
{
    return stall && stall->cause &&
           (stall->cause->kind == KIND(EXITED_EARLY) ||
            !subjects_count(subjects_in_group(subjects, stall->cause), has_moved));
}

static bool is_suspect(const struct subject *subject)
{
    bool has_lost_peer_since = subject->finding && HAS(subject->finding, later_kind);
    /* Where a launcher ends the others, their silence says nothing. */
    bool is_silent = subject->standing == STANDING_SILENT &&
                     (subject->local_rank == NOT_KNOWN || subject->behind_in);
    return (subject_has_own_error(subject) && !has_lost_peer_since) || is_silent;
}

/* Where a launcher's ranks share a log, counts tell whose the one unlabelled error is. */
static void attribute_words(struct subjects member)
{
    const struct subject *error = NULL, *laggard = NULL;
    size_t errors = 0, laggards = 0, unaccounted_for = 0;
    for (size_t i = 0; i < member.count; i++) {
        const struct subject *subject = member.items[i];
        bool is_laggard = has_exited(subject) && subject->behind_in && !subject->line;
        bool is_error = !subject->process && subject->line && subject_has_own_error(subject) &&
                        subject->kind != KIND(MISMATCH);
        error = is_error ? subject : error;
        laggard = is_laggard ? subject : laggard;
        errors += is_error;
        laggards += is_laggard;
        unaccounted_for += subject->process && !is_laggard && subject->standing != STANDING_VICTIM;
    }
    bool is_match = errors == 1 && laggards == 1;
    if (is_match) {
        struct subject *owner = to_change(laggard);
        owner->standing = STANDING_FATAL;
        owner->kind = error->kind;
        owner->finding = error->finding;
        owner->line = error->line;
    }
    for (size_t i = 0; i < member.count; i++) {
        struct subject *subject = to_change(member.items[i]);
        bool is_repeat = !subject->process && subject->finding && !unaccounted_for &&
                         subject->standing <= STANDING_VICTIM &&
                         (is_match || !laggards || !subject_has_own_error(subject));
        if (is_repeat || (is_match && subject == error)) {
            subject->standing = STANDING_BYSTANDER;
            subject->kind = KIND(KIND_UNSPECIFIED);
        }
    }
}

static void mark_waiters_of_stall(struct subjects all, const Diagnosis *stall)
{
    struct subjects cause = subjects_in_group(all, stall->cause);
    struct subjects waiters = subjects_without(all, cause);
    for (size_t i = 0; i < waiters.count; i++) {
        const struct subject *subject = waiters.items[i];
        /* A peer that has finished can look like one that left, until this rank finishes too. */
        bool has_finished_too =
            stall->cause->kind == KIND(EXITED_EARLY) && subject->kind == KIND(EXITED_EARLY);
        bool has_given_up = has_exited(subject) && !has_finished_too &&
                            subject->process->exited_ns > stall->cause->time_ns &&
                            stall->cause->time_ns;
        if ((has_given_up || subject_has_own_error(subject)) && subject->kind != KIND(VANISHED) &&
            (!cause.count || subject_may_share_world(subject, cause.first)))
            make_victim(subject,
                        may_have_given_up(subject) ? KIND(COLLECTIVE_TIMEOUT) : KIND(WAITING));
    }
}

static bool is_trap(const struct subject *subject)
{
    return subject->finding && subject->finding->is_trap;
}

void mark_trapped(struct subjects all)
{
    const struct subject *trap = subjects_where(all, is_trap).first;
    for (size_t i = 0; trap && i < all.count; i++) {
        const struct subject *subject = all.items[i];
        if (subject->line && strstr(subject->line, "launch failure") &&
            !(subject->time_ns && subject_precedes(subject, trap, TRAP_FLUSH)))
            make_victim(subject, KIND(COLLECTIVE_TIMEOUT));
    }
}

void mark_followers(struct subjects all, const Diagnosis *stall)
{
    for (struct subjects world = {0}; subjects_next_world(all, &world);)
        for (const struct process_group *group = process_groups_of(world, any_sample); group;
             group = group->next)
            mark_by_counts(group);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end]->member == all.items[first]->member)
            end++;
        if (all.items[first]->member->n_processes > 1)
            attribute_words((struct subjects){all.items + first, end - first});
    }
    if (stall_stands(all, stall))
        mark_waiters_of_stall(all, stall);

    bool has_suspect = subjects_count(all, is_suspect);
    for (size_t i = 0; i < all.count; i++) {
        const struct subject *subject = all.items[i];
        if (!subject_has_own_error(subject) || subject->behind_in)
            continue;
        const Finding *finding = subject->finding;
        bool gave_up_waiting = last_sample(subject) && last_sample(subject)->is_waiting &&
                               may_have_given_up(subject) && !subject_raised_inside(subject);
        if (gave_up_waiting || (has_suspect && finding && HAS(finding, later_kind)))
            make_victim(subject, KIND(COLLECTIVE_TIMEOUT));
    }
}
