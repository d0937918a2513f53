#include "diagnosis/advice.h"

#include "base/text.h"
#include "diagnosis/evidence.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static Advice *advise(Rollcall__V1__Advice__Action action, const char *why, struct arena *arena)
{
    Advice *advice = message_new(OUR_TYPE(advice), arena);
    advice->action = action;
    advice->why = (char *)why;
    return advice;
}

const char *diagnosis_machine(const Diagnosis *diagnosis)
{
    const Group *cause = diagnosis->cause;
    return !cause ? NULL : HAS(cause, node) ? cause->node : TEXT_OR_NULL(cause, host);
}

static bool cannot_be_loaded(const Group *cause)
{
    static const char *const types[] = {"ImportError", "ModuleNotFoundError", "SyntaxError",
                                        "IndentationError", "TabError"};
    const char *line = HAS(cause, line) ? cause->line : "";
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_after(line, types[i]))
            return true;
    return strstr(line, ": No module named ") || strstr(line, ": can't open file ") ||
           (cause->kind == KIND(UNKNOWN) &&
            (cause->exit_code == EXIT_CANNOT_RUN || cause->exit_code == EXIT_NOT_FOUND));
}

static bool is_hardwares_word(const Diagnosis *diagnosis)
{
    return diagnosis->cause->kind == KIND(GPU_FAULT) ||
           (diagnosis->cause->kind == KIND(NETWORK) && diagnosis->confidence == CONFIDENCE(PROVEN));
}

/* Ranks report at different moments, so one step can show as two. */
static bool do_steps_differ(const Diagnosis *a, const Diagnosis *b)
{
    return HAS(a, step) && HAS(b, step) && (a->step > b->step + 1 || b->step > a->step + 1);
}

/* Of the exceptions, only a GPU's can be the machine's doing. */
static bool may_be_machines(const Diagnosis *diagnosis)
{
    const Group *cause = diagnosis->cause;
    return cause && diagnosis->confidence == CONFIDENCE(PROVEN) &&
           (kind_facts(cause->kind)->may_be_machines ||
            (cause->kind == KIND(EXCEPTION) && HAS(cause, line) && strstr(cause->line, "CUDA")));
}

/* In a job of one machine, every cause is on it. */
static bool has_other_machine(const struct inquiry *inquiry, const char *machine)
{
    for (size_t i = 0; i < inquiry->member_count; i++) {
        const Evidence *member = inquiry->members[i];
        const char *its = HAS(member, node) ? member->node : TEXT_OR_NULL(member, host);
        if (its && !text_equal(its, machine))
            return true;
    }
    return false;
}

static bool has_machine_failed_before(const Diagnosis *diagnosis, const struct inquiry *inquiry)
{
    const char *machine = diagnosis_machine(diagnosis);
    for (size_t i = 0; machine && may_be_machines(diagnosis) && i < inquiry->earlier_count; i++) {
        const Diagnosis *earlier = inquiry->earlier[i];
        if (may_be_machines(earlier) && text_equal(machine, diagnosis_machine(earlier)) &&
            do_steps_differ(diagnosis, earlier))
            return has_other_machine(inquiry, machine);
    }
    return false;
}

static const char *words_of(const Group *cause)
{
    return HAS(cause, line) ? cause->line
           : cause->n_stack ? cause->stack[cause->n_stack - 1]
                            : NULL;
}

/* A message may hold a name that is new each time, such as a temporary file's. */
static bool has_same_error(const Group *a, const Group *b)
{
    if (line_likeness(words_of(a)) == line_likeness(words_of(b)))
        return true;
    return a->n_stack && b->n_stack && HAS(a, line) && HAS(b, line) &&
           text_equal(a->stack[a->n_stack - 1], b->stack[b->n_stack - 1]) &&
           strncmp(a->line, b->line, strcspn(a->line, ":") + 1) == 0;
}

static bool repeats(const Diagnosis *diagnosis, const Diagnosis *last)
{
    const Group *cause = diagnosis->cause, *before = last->cause;
    if (!before || cause->kind != before->kind || !has_same_error(cause, before) ||
        (cause->kind == KIND(UNKNOWN) && cause->exit_code != before->exit_code))
        return false;
    /* A kill or a lost machine is no error of the program's, unless it comes at one step. */
    if (cause->kind == KIND(KILLED) || cause->kind == KIND(HANG))
        return HAS(diagnosis, step) && HAS(last, step) && diagnosis->step == last->step;
    if (cause->kind == KIND(VANISHED) || cause->kind == KIND(NEVER_CAME) ||
        cause->kind == KIND(NETWORK) || cause->kind == KIND(SUSPENDED))
        return false;
    return !HAS(diagnosis, step) || (HAS(last, step) && diagnosis->step <= last->step);
}

Advice *advice_for(const Diagnosis *diagnosis, const struct inquiry *inquiry, struct arena *arena)
{
    if (diagnosis->state != DIAGNOSIS_STATE(FAILED) && diagnosis->state != DIAGNOSIS_STATE(STALLED))
        return NULL;
    if (!diagnosis->cause)
        return advise(ACTION(RETRY), "No cause is known, and the trouble may pass.", arena);
    const char *machine = diagnosis_machine(diagnosis);
    if (is_hardwares_word(diagnosis))
        return advise(ACTION(REPLACE_NODE),
                      arena_printf(arena, "The hardware%s%s has reported a fault.",
                                   machine ? " of " : "", machine ? machine : ""),
                      arena);
    if (cannot_be_loaded(diagnosis->cause))
        return advise(ACTION(FIX), "The program cannot be loaded, so trying again cannot help.",
                      arena);
    if (inquiry->earlier_count && repeats(diagnosis, inquiry->earlier[inquiry->earlier_count - 1]))
        return advise(ACTION(FIX), "The same error has come twice, with no progress between.",
                      arena);
    if (has_machine_failed_before(diagnosis, inquiry))
        return advise(ACTION(REPLACE_NODE),
                      arena_printf(arena, "%s was the cause twice, at different steps.", machine),
                      arena);
    return advise(ACTION(RETRY), "It may pass, and a repeat would tell more.", arena);
}

int advice_exit_code(const Advice *advice)
{
    return advice->action == ACTION(FIX)            ? EXIT_FIX
           : advice->action == ACTION(REPLACE_NODE) ? EXIT_REPLACE_NODE
                                                    : EXIT_RETRY;
}
