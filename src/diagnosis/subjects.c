#include "subjects.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"

/* A signal to the whole group reaches the command a moment before `run` has noted it. */
#define SIGNAL_LEAD (20 * MILLISECOND)

#define NUMBER_OR_NOT_KNOWN(message, field)                                                        \
    (HAS(message, field) ? (long)(message)->field : NOT_KNOWN)

/* One member's subjects, as they are added. */
struct expansion {
    const Evidence *member;
    struct subject *items;
    size_t count;
    uint64_t interrupted_ns; /* when something other than its work began to end it, or 0 */
    bool has_ranked_processes;
};

static bool has_succeeded(const Evidence *member)
{
    return member->status == EVIDENCE_STATUS(ENDED) && HAS(member, exit_code) && !member->exit_code;
}

bool member_has_failed(const Evidence *member)
{
    return member->status == EVIDENCE_STATUS(GONE) ||
           (member->status == EVIDENCE_STATUS(ENDED) && !has_succeeded(member));
}

static long signal_of(long signal, long exit_code)
{
    signal = signal > 0 ? signal : signal_in_exit_code(exit_code);
    return signal ? signal : NOT_KNOWN;
}

static Kind kind_of_exit(const Evidence *member, long signal)
{
    if (signal_is_crash(signal))
        return KIND(CRASH);
    if (signal == SIGKILL && member->oom_kills)
        return KIND(HOST_OUT_OF_MEMORY);
    return signal > 0 ? KIND(KILLED) : KIND(UNKNOWN);
}

static struct subject *add(struct expansion *e, enum standing standing, Kind kind)
{
    struct subject *subject = &e->items[e->count++];
    *subject = (struct subject){.member = e->member,
                                .standing = standing,
                                .kind = kind,
                                .rank = NOT_KNOWN,
                                .local_rank = NOT_KNOWN,
                                .pid = NOT_KNOWN,
                                .exit_code = NOT_KNOWN,
                                .signal = NOT_KNOWN};
    return subject;
}

static void take_exit_of_member(struct subject *subject)
{
    const Evidence *member = subject->member;
    subject->exit_code = NUMBER_OR_NOT_KNOWN(member, exit_code);
    subject->signal = signal_of(member->signal, subject->exit_code);
}

static const Process *process_of(const struct expansion *e, const Finding *finding)
{
    for (size_t i = 0; finding->process && i < e->member->n_processes; i++)
        if (e->member->processes[i]->pid == finding->process)
            return e->member->processes[i];
    return NULL;
}

static void identify(const struct expansion *e, struct subject *subject, const Finding *finding,
                     const Process *process)
{
    subject->process = process;
    if (process) {
        subject->rank = NUMBER_OR_NOT_KNOWN(process, rank);
        subject->pid = process->pid;
        if (e->has_ranked_processes)
            subject->local_rank = NUMBER_OR_NOT_KNOWN(process, local_rank);
    }
    if (finding && HAS(finding, rank))
        subject->rank = finding->rank;
    if (finding && HAS(finding, local_rank))
        subject->local_rank = finding->local_rank;
    if (finding && HAS(finding, pid))
        subject->pid = finding->pid;
    bool is_whole_member = !e->has_ranked_processes && subject->local_rank == NOT_KNOWN;
    if (subject->rank == NOT_KNOWN && is_whole_member)
        subject->rank = NUMBER_OR_NOT_KNOWN(e->member, rank);
}

static enum standing standing_of(const struct expansion *e, const Finding *finding)
{
    if (finding->is_reaction)
        return STANDING_SILENT;
    if (kind_is_external(finding->kind))
        return STANDING_EXTERNAL;
    if (kind_is_victims(finding->kind))
        return STANDING_VICTIM;
    if (finding->has_ended)
        return finding->signal == SIGTERM && finding->kind != KIND(KILLED) ? STANDING_ERRING
                                                                           : STANDING_FATAL;
    bool has_ended = member_has_failed(e->member) && !e->interrupted_ns;
    return has_ended || e->member->status == EVIDENCE_STATUS(LOGGED) ? STANDING_FATAL
                                                                     : STANDING_ERRING;
}

static void add_finding(struct expansion *e, const Finding *finding)
{
    struct subject *subject = add(e, standing_of(e, finding), finding->kind);
    identify(e, subject, finding, process_of(e, finding));
    if (finding->is_reaction) {
        bool was_suspended = subject->process && subject->process->is_suspended;
        subject->kind = was_suspended ? KIND(SUSPENDED) : KIND(HANG);
        return;
    }
    subject->finding = finding;
    subject->time_ns = finding->time_ns;
    subject->line = TEXT_OR_NULL(finding, line);
    subject->exit_code = NUMBER_OR_NOT_KNOWN(finding, exit_code);
    subject->signal = NUMBER_OR_NOT_KNOWN(finding, signal);
    if (!finding->has_ended && !e->has_ranked_processes && !e->interrupted_ns)
        take_exit_of_member(subject);
    if (finding->kind == KIND(KILLED) && subject->signal == SIGKILL)
        subject->kind = kind_of_exit(e->member, SIGKILL);
    /* A launcher speaks of a death only when it has dealt with the others. */
    uint64_t gone_ns = subject->process ? subject->process->gone_ns : 0;
    if (gone_ns && gone_ns < subject->time_ns)
        subject->time_ns = gone_ns;
}

static bool is_after_interruption(const struct expansion *e, uint64_t time_ns)
{
    return e->interrupted_ns && time_ns + SIGNAL_LEAD >= e->interrupted_ns;
}

static bool has_launchers_word(const Evidence *member)
{
    for (size_t i = 0; i < member->n_findings; i++)
        if (member->findings[i]->has_ended)
            return true;
    return false;
}

static void add_silent_process(struct expansion *e, const Process *process)
{
    /* A launcher lists all that failed or that it ended, so any other had succeeded. */
    bool has_left = process->gone_ns && !is_after_interruption(e, process->gone_ns) &&
                    member_has_failed(e->member) && has_launchers_word(e->member) &&
                    !process->is_only_observed;
    struct subject *subject = add(e, STANDING_SILENT,
                                  process->is_suspended ? KIND(SUSPENDED)
                                  : has_left            ? KIND(EXITED_EARLY)
                                                        : KIND(HANG));
    identify(e, subject, NULL, process);
    if (subject->kind == KIND(EXITED_EARLY))
        subject->exit_code = 0;
}

static bool has_subject_for(const struct expansion *e, const Process *process)
{
    for (size_t i = 0; i < e->count; i++)
        if (e->items[i].process == process)
            return true;
    return false;
}

static bool is_explained(const struct expansion *e)
{
    for (size_t i = 0; i < e->count; i++)
        if (e->items[i].standing != STANDING_SILENT)
            return true;
    return false;
}

static const Finding *last_survived(const Evidence *member)
{
    for (size_t i = member->n_findings; i-- > 0;)
        if (member->findings[i]->was_survived && !kind_is_external(member->findings[i]->kind))
            return member->findings[i];
    return NULL;
}

static const Process *only_process(const struct expansion *e)
{
    return e->member->n_processes == 1 ? e->member->processes[0] : NULL;
}

static void add_unexplained_exit(struct expansion *e)
{
    const Evidence *member = e->member;
    bool is_gone = member->status == EVIDENCE_STATUS(GONE);
    long signal = signal_of(member->signal, member->exit_code);
    /* A program may print a good deal between its last error and its exit with code 1. */
    const Finding *earlier =
        !is_gone && signal == NOT_KNOWN && member->exit_code <= 1 ? last_survived(member) : NULL;
    if (earlier) {
        add_finding(e, earlier);
        return;
    }
    struct subject *subject =
        add(e, STANDING_FATAL, is_gone ? KIND(VANISHED) : kind_of_exit(member, signal));
    identify(e, subject, NULL, only_process(e));
    take_exit_of_member(subject);
    subject->time_ns = member->ended_ns;
}

static void add_interruption(struct expansion *e)
{
    const Evidence *member = e->member;
    bool is_time_up = member->is_at_time_limit || member->outside_signal == SIGXCPU;
    struct subject *subject =
        add(e, STANDING_EXTERNAL, is_time_up ? KIND(TIME_LIMIT) : KIND(STOPPED_BY_LAUNCHER));
    subject->signal = member->outside_signal;
    subject->time_ns = member->outside_signal_ns;
}

static void add_silent_member(struct expansion *e)
{
    const Process *process = only_process(e);
    Kind kind = process && process->is_suspended                 ? KIND(SUSPENDED)
                : e->member->status == EVIDENCE_STATUS(DEPARTED) ? KIND(VANISHED)
                                                                 : KIND(HANG);
    identify(e, add(e, STANDING_SILENT, kind), NULL, process);
}

static void attach_survived(struct expansion *e, const Finding *finding)
{
    struct subject survivor = {.rank = NOT_KNOWN, .local_rank = NOT_KNOWN};
    identify(e, &survivor, finding, process_of(e, finding));
    for (struct subject *subject = e->items; subject < e->items + e->count; subject++) {
        bool is_only_one = !e->has_ranked_processes && subject->local_rank == NOT_KNOWN &&
                           (survivor.rank == NOT_KNOWN || subject->rank == NOT_KNOWN);
        bool is_same = survivor.rank != NOT_KNOWN ? survivor.rank == subject->rank
                                                  : survivor.local_rank != NOT_KNOWN &&
                                                        survivor.local_rank == subject->local_rank;
        if (is_only_one || is_same)
            subject->survived = finding;
    }
}

static bool has_unknown_siblings(const struct expansion *e)
{
    bool is_one_of_several = false;
    for (size_t i = 0; i < e->count; i++) {
        if (e->items[i].standing == STANDING_SILENT)
            return false;
        is_one_of_several |= e->items[i].local_rank != NOT_KNOWN;
    }
    return is_one_of_several && !e->has_ranked_processes;
}

static void add_started_work(struct expansion *e)
{
    const Evidence *member = e->member;
    for (size_t i = 0; i < member->n_findings; i++)
        if (!member->findings[i]->was_survived &&
            !is_after_interruption(e, member->findings[i]->time_ns))
            add_finding(e, member->findings[i]);
    bool is_unexplained = member_has_failed(member) && !e->interrupted_ns && !is_explained(e);
    if (is_unexplained)
        add_unexplained_exit(e);
    for (size_t i = 0; e->has_ranked_processes && i < member->n_processes; i++)
        if (!has_subject_for(e, member->processes[i]) &&
            (!is_unexplained || has_launchers_word(member)))
            add_silent_process(e, member->processes[i]);
    if (!e->count)
        add_silent_member(e);
    else if (has_unknown_siblings(e))
        add(e, STANDING_SILENT, KIND(HANG));

    for (size_t i = 0; i < member->n_findings; i++) {
        const Finding *finding = member->findings[i];
        if (finding->was_survived && kind_is_own(finding->kind))
            attach_survived(e, finding);
    }
}

static void add_whole_member(struct expansion *e, enum standing standing, Kind kind)
{
    struct subject *subject = add(e, standing, kind);
    identify(e, subject, NULL, only_process(e));
    take_exit_of_member(subject);
    subject->time_ns = e->member->ended_ns;
}

static void expand(struct expansion *e)
{
    const Evidence *member = e->member;
    bool is_over = member->status >= EVIDENCE_STATUS(ENDED);
    e->interrupted_ns = member->stopped_ns       ? member->stopped_ns
                        : member->outside_signal ? member->outside_signal_ns
                                                 : 0;
    e->has_ranked_processes = evidence_has_launched_ranks(member);

    if (member->status == EVIDENCE_STATUS(UNSEEN))
        add_whole_member(e, STANDING_UNSEEN, KIND(KIND_UNSPECIFIED));
    else if (member->status == EVIDENCE_STATUS(NOT_READY))
        add_whole_member(e, STANDING_SILENT, KIND(NEVER_CAME));
    else if (member->status == EVIDENCE_STATUS(AT_BARRIER) ||
             (member->never_started && e->interrupted_ns))
        add_whole_member(e, STANDING_BYSTANDER, KIND(WAITING));
    else if (member->never_started && member->status == EVIDENCE_STATUS(ENDED))
        add_whole_member(e, STANDING_VICTIM, KIND(WAITING));
    else if (has_succeeded(member) && !e->interrupted_ns)
        add_whole_member(e, STANDING_SILENT, KIND(EXITED_EARLY));
    else
        add_started_work(e);
    if (member->outside_signal && (is_over || member->status == EVIDENCE_STATUS(ALIVE)))
        add_interruption(e);
}

static int compare_longs(long a, long b)
{
    return (a > b) - (a < b);
}

static int compare_members(const void *left, const void *right)
{
    const Evidence *a = *(Evidence *const *)left, *b = *(Evidence *const *)right;
    int order = compare_longs(a->is_own_world, b->is_own_world);
    if (!order)
        order = compare_longs(NUMBER_OR_NOT_KNOWN(a, member), NUMBER_OR_NOT_KNOWN(b, member));
    if (!order)
        order = compare_longs(NUMBER_OR_NOT_KNOWN(a, rank), NUMBER_OR_NOT_KNOWN(b, rank));
    return order ? order : strcmp(a->source ? a->source : "", b->source ? b->source : "");
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    const long orders[] = {
        compare_longs(a->rank, b->rank), compare_longs(a->local_rank, b->local_rank),
        compare_longs(a->pid, b->pid),   compare_longs(a->standing, b->standing),
        compare_longs(a->kind, b->kind), compare_longs((long)a->time_ns, (long)b->time_ns)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return (int)orders[i];
    return strcmp(a->line ? a->line : "", b->line ? b->line : "");
}

static bool may_have_been_handled(const struct subject *subject)
{
    return subject->standing <= STANDING_ERRING && subject->finding &&
           kind_is_victims(subject->finding->later_kind) && subject->local_rank == NOT_KNOWN;
}

/* A rank that caught its error and then lost its peer is a victim, if another may be the cause. */
static void clear_handled_errors(struct subject *begin, struct subject *end)
{
    bool has_other_suspect = false;
    for (const struct subject *s = begin; s < end; s++)
        has_other_suspect |= s->standing <= STANDING_SILENT && !may_have_been_handled(s);
    for (struct subject *s = begin; s < end; s++) {
        if (!has_other_suspect || !may_have_been_handled(s))
            continue;
        s->standing = STANDING_VICTIM;
        s->kind = s->finding->later_kind;
        s->survived = s->finding;
        s->finding = NULL;
        s->line = NULL;
        s->time_ns = s->member->ended_ns;
    }
}

/*
 * With no barrier, a member may be absent because its turn has not come, or because only our own
 * port is shut. It is missed only by a world that cannot form, and of which most have come.
 */
static void excuse_absent_members(struct subject *begin, struct subject *end)
{
    size_t absent = 0, present = 0;
    bool is_anyone_kept_waiting = false, has_world_formed = false;
    for (const struct subject *s = begin; s < end; s++) {
        bool is_absent = s->member->status == EVIDENCE_STATUS(NOT_READY);
        absent += is_absent;
        if (is_absent || s->member->is_own_world)
            continue;
        present += s == begin || s->member != s[-1].member;
        has_world_formed |= s->process && s->process->world_size;
        is_anyone_kept_waiting |=
            s->standing == STANDING_VICTIM || (s->process && s->process->has_joined);
    }
    if (is_anyone_kept_waiting && !has_world_formed && absent <= present)
        return;
    for (struct subject *s = begin; s < end; s++)
        if (s->member->status == EVIDENCE_STATUS(NOT_READY))
            s->standing = STANDING_UNSEEN;
}

/* Sorting both makes the verdict the same in whatever order the evidence came. */
struct subjects subjects_of(const struct inquiry *inquiry, struct arena *arena)
{
    enum { MOST_OF_MEMBER_ITSELF = 3 };
    Evidence **members = arena_array(arena, inquiry->member_count, sizeof *members);
    size_t most = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < inquiry->member_count; i++) {
        members[i] = inquiry->members[i];
        most += members[i]->n_findings + members[i]->n_processes + MOST_OF_MEMBER_ITSELF;
        is_sorted &= !i || compare_members(&members[i - 1], &members[i]) < 0;
    }
    if (!is_sorted)
        qsort(members, inquiry->member_count, sizeof *members, compare_members);

    struct subject *begin = arena_reserve(arena, most * sizeof *begin), *end = begin;
    for (size_t i = 0; i < inquiry->member_count; i++) {
        struct expansion e = {.member = members[i], .items = end};
        expand(&e);
        qsort(e.items, e.count, sizeof *e.items, compare_subjects);
        end += e.count;
    }
    clear_handled_errors(begin, end);
    if (!inquiry->has_barrier)
        excuse_absent_members(begin, end);
    struct subjects all = {arena_array(arena, (size_t)(end - begin), sizeof *all.items),
                           .arena = arena};
    for (; begin < end; begin++) {
        begin->number = all.count;
        all.items[all.count++] = begin;
    }
    return all;
}
