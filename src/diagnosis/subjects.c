#include "subjects.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "followers.h"
#include "reading.h"

/* A signal to the whole group reaches the command a moment before `run` has noted it. */
#define SIGNAL_LEAD (20 * MILLISECOND)

/* The kernel's count of its kills, and a process's end, are each seen within a second or so. */
#define SAME_KILL (3 * SECOND)

#define NUMBER_OR_NOT_KNOWN(message, field)                                                        \
    (HAS(message, field) ? (long)(message)->field : NOT_KNOWN)

/* One member's subjects, as they are added. */
struct expansion {
    struct reading reading;
    const Evidence *member;
    struct subject *items;
    size_t count;
    uint64_t interrupted_ns; /* when something other than its work began to end it, or 0 */
    bool has_ranked_processes;
    bool has_failed; /* its command did, or ended with status 0 though its work may have */
};

bool member_has_succeeded(const Evidence *member)
{
    return member->status == EVIDENCE_STATUS(ENDED) && HAS(member, exit_code) && !member->exit_code;
}

bool member_has_failed(const Evidence *member)
{
    return member->status == EVIDENCE_STATUS(GONE) ||
           (member->status == EVIDENCE_STATUS(ENDED) && !member_has_succeeded(member));
}

static long signal_of(long signal, long exit_code)
{
    signal = signal > 0 ? signal : signal_in_exit_code(exit_code);
    return signal ? signal : NOT_KNOWN;
}

static Kind kind_of_exit(const struct subject *subject)
{
    uint64_t oom_kill_ns = subject->member->oom_kill_ns;
    uint64_t end_ns = subject->process && subject->process->gone_ns ? subject->process->gone_ns
                                                                    : subject->time_ns;
    if (signal_is_crash(subject->signal))
        return KIND(CRASH);
    if (subject->signal == SIGKILL && oom_kill_ns && oom_kill_ns < end_ns + SAME_KILL &&
        end_ns < oom_kill_ns + SAME_KILL)
        return KIND(HOST_OUT_OF_MEMORY);
    return subject->signal > 0 ? KIND(KILLED) : KIND(UNKNOWN);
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
    if (finding->is_reaction || finding->is_inferred)
        return STANDING_SILENT;
    if (kind_is_external(finding->kind))
        return STANDING_EXTERNAL;
    if (kind_is_victims(finding->kind))
        return STANDING_VICTIM;
    if (finding->is_seen_inside)
        return STANDING_FATAL;
    if (finding->has_ended)
        return finding->signal == SIGTERM && finding->kind != KIND(KILLED) ? STANDING_ERRING
                                                                           : STANDING_FATAL;
    bool has_ended = e->has_failed && !e->interrupted_ns;
    return has_ended || e->member->status == EVIDENCE_STATUS(LOGGED) ? STANDING_FATAL
                                                                     : STANDING_ERRING;
}

static void add_finding(struct expansion *e, const Finding *finding)
{
    struct subject *subject = add(e, standing_of(e, finding), finding->kind);
    identify(e, subject, finding, evidence_process(e->member, finding->process));
    if (finding->is_inferred)
        return;
    if (finding->is_reaction) {
        bool was_suspended = subject->process && subject->process->is_suspended;
        subject->kind = was_suspended ? KIND(SUSPENDED) : KIND(HANG);
        subject->was_ended_by_launcher = true;
        return;
    }
    subject->finding = finding;
    subject->time_ns = finding->time_ns;
    subject->line = TEXT_OR_NULL(finding, line);
    subject->exit_code = NUMBER_OR_NOT_KNOWN(finding, exit_code);
    subject->signal = NUMBER_OR_NOT_KNOWN(finding, signal);
    if (!finding->has_ended && !e->has_ranked_processes && !e->interrupted_ns &&
        member_has_failed(e->member))
        take_exit_of_member(subject);
    if (finding->kind == KIND(KILLED) && subject->signal == SIGKILL)
        subject->kind = kind_of_exit(subject);
    /* A launcher speaks of a death only when it has dealt with the others. */
    const Process *process = subject->process;
    uint64_t gone_ns = !process ? 0 : process->exited_ns ? process->exited_ns : process->gone_ns;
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

static const Process *only_process(const struct expansion *e)
{
    return e->member->n_processes == 1 ? e->member->processes[0] : NULL;
}

static void add_wordless_process(struct expansion *e, const Process *process)
{
    bool has_exited = process->exited_ns && !is_after_interruption(e, process->exited_ns);
    /* A launcher lists all that failed or that it ended, so any other had succeeded. */
    bool is_unlisted = process->gone_ns && !is_after_interruption(e, process->gone_ns) &&
                       member_has_failed(e->member) && has_launchers_word(e->member) &&
                       !process->is_only_observed;
    struct subject *subject = add(e, STANDING_SILENT, KIND(HANG));
    identify(e, subject, NULL, process);
    if (process->is_suspended) {
        subject->kind = KIND(SUSPENDED);
    } else if (has_exited && process->exit_code && e->has_failed) {
        subject->standing = STANDING_FATAL;
        subject->kind = KIND(UNKNOWN);
        subject->exit_code = process->exit_code;
        subject->time_ns = process->exited_ns;
    } else if (e->has_failed && member_has_succeeded(e->member) && process_has_vanished(process) &&
               only_process(e)) {
        subject->standing = STANDING_FATAL;
        subject->kind = KIND(VANISHED);
        subject->time_ns = process->gone_ns;
    } else if (is_unlisted || (e->has_failed ? has_exited : member_has_succeeded(e->member)) ||
               (member_has_succeeded(e->member) && !process->is_observed)) {
        subject->kind = KIND(EXITED_EARLY);
        subject->exit_code = 0;
        subject->time_ns = process->exited_ns || !member_has_succeeded(e->member)
                               ? process->exited_ns
                               : e->member->ended_ns;
    }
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

static struct subject *add_whole_member(struct expansion *e, enum standing standing, Kind kind)
{
    const Process *process = only_process(e);
    struct subject *subject = add(e, standing, kind);
    identify(e, subject, NULL, process);
    take_exit_of_member(subject);
    subject->time_ns = process && process->exited_ns ? process->exited_ns : e->member->ended_ns;
    return subject;
}

static void add_unexplained_exit(struct expansion *e)
{
    struct subject *subject = add_whole_member(e, STANDING_FATAL, KIND(VANISHED));
    if (e->member->is_out_of_reach)
        subject->standing = STANDING_UNSEEN;
    else if (e->member->status != EVIDENCE_STATUS(GONE))
        subject->kind = kind_of_exit(subject);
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

/* A pipe has hidden how the command's one process ended, and its observer can tell. */
static void add_exit_behind_status(struct expansion *e)
{
    const Process *process = only_process(e);
    if (process && process->exited_ns) {
        add_wordless_process(e, process);
    } else if (process && process_has_vanished(process)) {
        struct subject *subject = add_whole_member(e, STANDING_FATAL, KIND(VANISHED));
        subject->exit_code = NOT_KNOWN;
    } else {
        add_whole_member(e, STANDING_SILENT, KIND(EXITED_EARLY));
    }
}

static bool counts(const struct expansion *e, const Finding *finding)
{
    bool is_void_stop =
        e->reading.has_outlived_signals && kind_is_external(finding->kind) && !finding->is_reaction;
    return !finding->was_survived && !is_void_stop && !is_after_interruption(e, finding->time_ns);
}

static void add_started_work(struct expansion *e)
{
    const Evidence *member = e->member;
    for (size_t i = 0; i < member->n_findings; i++)
        if (counts(e, member->findings[i]))
            add_finding(e, member->findings[i]);
    size_t with_words = e->count;
    for (size_t i = 0; e->has_ranked_processes && i < member->n_processes; i++)
        if (!has_subject_for(e, member->processes[i]))
            add_wordless_process(e, member->processes[i]);
    if (member_has_failed(member) && !e->interrupted_ns && !is_explained(e)) {
        e->count = has_launchers_word(member) ? e->count : with_words;
        add_unexplained_exit(e);
    }
    if (!e->count && member_has_succeeded(member) && !e->interrupted_ns)
        add_exit_behind_status(e);
    else if (!e->count)
        add_silent_member(e);
    else if (has_unknown_siblings(e))
        add(e, STANDING_SILENT, KIND(HANG));
}

static void add_exits(struct expansion *e)
{
    for (size_t i = 0; e->has_ranked_processes && i < e->member->n_processes; i++)
        add_wordless_process(e, e->member->processes[i]);
    if (!e->count)
        add_whole_member(e, STANDING_SILENT, KIND(EXITED_EARLY));
}

static void expand(struct expansion *e)
{
    const Evidence *member = e->member;
    bool is_over = member->status >= EVIDENCE_STATUS(ENDED);
    bool was_signalled = member->outside_signal && !e->reading.has_outlived_signals;
    e->interrupted_ns = member->stopped_ns ? member->stopped_ns
                        : was_signalled    ? member->outside_signal_ns
                                           : 0;
    e->has_failed = member_has_failed(member) ||
                    (member_has_succeeded(member) &&
                     (e->reading.doubts_success || evidence_shows_failed_rank(member)));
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
    else if (member_has_succeeded(member) && !e->interrupted_ns && !e->has_failed)
        add_exits(e);
    else
        add_started_work(e);
    if (was_signalled && (is_over || member->status == EVIDENCE_STATUS(ALIVE)))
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
static struct subjects expand_all(const struct inquiry *inquiry, struct reading reading,
                                  struct arena *arena)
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
        struct expansion e = {.reading = reading, .member = members[i], .items = end};
        expand(&e);
        qsort(e.items, e.count, sizeof *e.items, compare_subjects);
        end += e.count;
    }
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

struct subjects subjects_of(const struct inquiry *inquiry, struct arena *arena)
{
    struct reading reading = reading_of(inquiry);
    bool has_any_succeeded = false, has_any_ended = false;
    for (size_t i = 0; i < inquiry->member_count; i++) {
        has_any_succeeded |= member_has_succeeded(inquiry->members[i]);
        has_any_ended |= inquiry->members[i]->status >= EVIDENCE_STATUS(ENDED);
    }
    struct subjects all = expand_all(inquiry, reading, arena);
    if (has_any_succeeded && !reading.doubts_success && is_collective_broken(all)) {
        reading.doubts_success = true;
        all = expand_all(inquiry, reading, arena);
    }
    mark_trapped(all);
    if (has_any_ended)
        mark_followers(all, inquiry->stall);
    return all;
}
