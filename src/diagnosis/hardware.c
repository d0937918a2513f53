#include "hardware.h"

#include "base/clock.h"
#include "notes.h"

/* Work that was queued, and a link's retries, can carry a job this far past a fault. */
#define LONGEST_LEAD MINUTE

typedef Rollcall__V1__Hardware__Fault Fault;

static bool may_use(const struct subject *subject, const Fault *fault)
{
    const Process *process = subject->process;
    bool is_listed = !HAS(fault, gpu) || !process || !process->n_gpu_ids;
    for (size_t i = 0; !is_listed && i < process->n_gpu_ids; i++)
        is_listed = process->gpu_ids[i] == (int32_t)fault->gpu;
    return is_listed;
}

/* The first, since the others follow from it. With `since_ns` 0, those from the start count too. */
static const Fault *fault_of(const struct subject *subject, Severity severity, uint64_t since_ns)
{
    const Hardware *hardware = subject->member->hardware;
    for (size_t i = 0; hardware && i < hardware->n_faults; i++) {
        const Fault *fault = hardware->faults[i];
        if (fault->severity == severity && may_use(subject, fault) &&
            (!since_ns || (!fault->is_from_start && fault->time_ns >= since_ns)))
            return fault;
    }
    return NULL;
}

static char *words_for(const Fault *fault, const struct subject *subject, struct arena *arena)
{
    const Evidence *member = subject->member;
    const char *machine = HAS(member, node) ? member->node : TEXT_OR_NULL(member, host);
    return arena_printf(arena, "%s%s%s %s", fault->part, machine ? " of " : "",
                        machine ? machine : "", fault->text);
}

bool subject_may_have_gpu_error(const struct subject *subject)
{
    static const char *const words[] = {"CUDA", "cuda", "Cuda", "NCCL", "CUBLAS", "CUDNN", "cuDNN"};
    if (!subject_has_own_error(subject) || subject->kind == KIND(GPU_OUT_OF_MEMORY))
        return false;
    for (size_t i = 0; subject->line && i < COUNT_OF(words); i++)
        if (strstr(subject->line, words[i]))
            return true;
    return subject->kind == KIND(GPU_FAULT) || subject->kind == KIND(CRASH) ||
           subject->kind == KIND(UNKNOWN);
}

/* Where the part may be any of several ranks', only their machine is named. */
static struct candidate blame_machine(struct subjects on_it, Kind kind)
{
    struct candidate cause = candidate_of(on_it, kind, NULL);
    if (on_it.count > 1)
        group_name_no_rank(cause.group);
    return cause;
}

struct candidate hardware_find_fault(struct subjects subjects, Severity severity,
                                     uint64_t trouble_ns)
{
    uint64_t since_ns = trouble_ns > LONGEST_LEAD ? trouble_ns - LONGEST_LEAD : 1;
    const struct subject *first = NULL;
    const Fault *fault = NULL;
    for (size_t i = 0; i < subjects.count; i++) {
        const Fault *its = fault_of(subjects.items[i], severity, since_ns);
        if (its && (!fault || its->time_ns < fault->time_ns)) {
            fault = its;
            first = subjects.items[i];
        }
    }
    if (!fault)
        return NO_CANDIDATE;
    /* Each member on that machine has seen the same fault. */
    bool *flags = subjects_new_flags(subjects);
    const char *line = words_for(fault, first, subjects.arena);
    size_t elsewhere = 0;
    for (size_t i = 0; i < subjects.count; i++) {
        const struct subject *subject = subjects.items[i];
        const Fault *its = fault_of(subject, severity, since_ns);
        flags[subject->number] = its && strcmp(words_for(its, subject, subjects.arena), line) == 0;
        elsewhere += its && !flags[subject->number] && subject->member != first->member;
    }
    struct subjects on_it = subjects_flagged(subjects, flags);
    struct subjects erring = subjects_where(on_it, subject_may_have_gpu_error);
    struct candidate cause = blame_machine(erring.count == 1 ? erring : on_it,
                                           HAS(fault, gpu) ? KIND(GPU_FAULT) : KIND(NETWORK));
    if (erring.count && erring.first->line)
        candidate_add_evidence(cause, "Its program said: %s", erring.first->line);
    candidate_add_evidence(cause, "The machine reported this fault itself.");
    if (elsewhere)
        candidate_add_evidence(cause,
                               "Other machines had such faults after it, so the fault may be "
                               "in what they share, such as a switch.");
    SET_TEXT(cause.group, line, line);
    SET(cause.group, time_ns, fault->time_ns);
    cause.is_proven = !elsewhere;
    return cause;
}

static bool has_silent_driver(const struct subject *subject)
{
    return subject->member->hardware && subject->member->hardware->is_driver_silent;
}

struct candidate hardware_find_silent_driver(struct subjects subjects)
{
    struct subjects silent = subjects_where(subjects, has_silent_driver);
    if (!silent.count || silent.count == subjects.count)
        return NO_CANDIDATE;
    struct candidate cause = blame_machine(silent, KIND(GPU_FAULT));
    cause.remark = "its driver has stopped answering";
    candidate_add_evidence(cause, "NVML answers on the other machines, and not on this one.");
    return HAS(cause.group, member) || HAS(cause.group, node) ? cause : NO_CANDIDATE;
}

void hardware_explain_slowness(struct candidate *straggler)
{
    const Fault *fault = fault_of(straggler->who.first, SEVERITY(THROTTLED), 0);
    if (!fault)
        return;
    straggler->remark = words_for(fault, straggler->who.first, straggler->who.arena);
    straggler->is_proven = true;
}

static bool has_fault(const struct subject *subject)
{
    return fault_of(subject, SEVERITY(FAILED), 0) || fault_of(subject, SEVERITY(LINK), 0);
}

static bool is_unwatched(const struct subject *subject)
{
    return subject->member->hardware && subject->member->hardware->is_unwatched;
}

void hardware_add_notes(Diagnosis *diagnosis, struct subjects subjects)
{
    note_add(diagnosis, NOTE(BLIND), subjects_where(subjects, is_unwatched),
             "the faults of GPUs and links cannot be seen. That needs a python3 on PATH");
    struct subjects faulty = subjects_where(subjects, has_fault);
    if (!faulty.count)
        return;
    const Fault *fault = fault_of(faulty.first, SEVERITY(FAILED), 0);
    fault = fault ? fault : fault_of(faulty.first, SEVERITY(LINK), 0);
    note_add(diagnosis, NOTE(HARDWARE), faulty,
             arena_printf(subjects.arena, "the hardware has reported a fault: %s%s",
                          words_for(fault, faulty.first, subjects.arena),
                          fault->is_from_start ? ", since before the job" : ""));
}
