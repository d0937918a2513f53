#include "reading.h"

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "subjects.h"

/* A program that runs this long after a signal has dealt with it, and may fail by itself. */
#define SIGNAL_OUTLIVED (10 * SECOND)

static bool failed_after_signal(const Evidence *member)
{
    static const char *const stops[] = {"SIG", "Signal", "signal", "Interrupt", "reempt"};
    for (size_t i = 0; member->outside_signal && i < member->n_findings; i++) {
        const Finding *finding = member->findings[i];
        bool is_own = kind_is_own(finding->kind) && finding->n_stack && !finding->was_survived &&
                      HAS(finding, line);
        for (size_t j = 0; is_own && j < COUNT_OF(stops); j++)
            is_own = !strstr(finding->line, stops[j]);
        if (is_own && finding->time_ns >= member->outside_signal_ns + SIGNAL_OUTLIVED)
            return true;
    }
    return false;
}

/* Any one of these may come of a job that went well. */
struct signs {
    bool has_victim, has_error, has_exit_code, has_vanished;
};

static void add_signs(struct signs *signs, const Evidence *member)
{
    for (size_t i = 0; i < member->n_findings; i++) {
        const Finding *finding = member->findings[i];
        bool is_traceback = finding->n_stack || finding->is_seen_inside;
        if (finding->was_survived || !(is_traceback || HAS(finding, signal)))
            continue;
        signs->has_victim |= is_traceback && kind_is_victims(finding->kind);
        signs->has_error |= kind_is_own(finding->kind);
    }
    for (size_t i = 0; i < member->n_processes; i++) {
        const Process *process = member->processes[i];
        signs->has_exit_code |= process->world_size && process->exit_code;
        signs->has_vanished |= process_has_vanished(process);
    }
}

static bool has_any_victim(const struct inquiry *inquiry)
{
    struct signs signs = {0};
    for (size_t i = 0; i < inquiry->member_count && !signs.has_victim; i++)
        if (!inquiry->members[i]->is_own_world)
            add_signs(&signs, inquiry->members[i]);
    return signs.has_victim;
}

/* Among commands that exited with status 0, a rank has lost its peer, and another shows why. */
static bool has_hidden_failure(const struct inquiry *inquiry)
{
    struct signs hidden = {0};
    for (size_t i = 0; i < inquiry->member_count; i++) {
        const Evidence *member = inquiry->members[i];
        if (!member_has_succeeded(member) || member->is_own_world)
            continue;
        add_signs(&hidden, member);
        /* It may only have lost its peer, so no other status of 0 is to be believed. */
        for (size_t j = 0; j < member->n_processes; j++)
            if (process_has_failed(member->processes[j]))
                return true;
    }
    return hidden.has_vanished ? hidden.has_exit_code || has_any_victim(inquiry)
                               : hidden.has_victim + hidden.has_error + hidden.has_exit_code >= 2;
}

struct reading reading_of(const struct inquiry *inquiry)
{
    struct reading reading = {.doubts_success = has_hidden_failure(inquiry)};
    for (size_t i = 0; i < inquiry->member_count; i++)
        reading.has_outlived_signals |= failed_after_signal(inquiry->members[i]);
    return reading;
}
