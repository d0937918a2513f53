#include "restart.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

/* A driver can take this long to free the memory of a process that has died. */
#define LONGEST_MEMORY_WAIT (50 * SECOND)
/* A sidecar that restarts is back within this time. */
#define LONGEST_OUTAGE (30 * SECOND)

static bool is_above_zero(const char *number)
{
    return number && strtol(number, NULL, 10) > 0;
}

/* torchrun also says so to its ranks, which shows a flag that a script gives it. */
static bool does_launcher_restart(char *const *words)
{
    if (text_equal(basename(words[0]), "ray") || getenv("MILES_K8S_RELEASE") ||
        is_above_zero(getenv("PET_MAX_RESTARTS")))
        return true;
    for (; *words; words++) {
        const char *rest = text_after(*words, "--max-restarts");
        rest = rest ? rest : text_after(*words, "--max_restarts");
        if (rest && is_above_zero(*rest ? rest + 1 : words[1]))
            return true;
    }
    return false;
}

static bool has_roster(const struct restart *restart)
{
    const struct attachment_state *state = attachment_state(restart->attachment);
    return attachment_member(state) >= 0 && !state->cannot_wait && !state->lacks_secret;
}

void restart_review(struct restart *restart)
{
    const struct runner_config *config = restart->config;
    struct shared *shared = restart->shared;
    if (!config->restarts)
        return;
    if (!shared->stands_aside &&
        (does_launcher_restart(config->words) || watcher_sees_launcher_restart(restart->watcher))) {
        print_error("--restarts stands aside, since this command restarts its own workers");
        shared->stands_aside = true;
    }
    /* Until a restart has started, it counts as the one that is still to be made. */
    uint32_t used = shared->restarts - (shared->restarts && !shared->command_pid);
    bool was_never_started = shared->has_ended && !shared->command_pid;
    attachment_set_may_restart(restart->attachment, used < config->restarts && !was_never_started &&
                                                        !shared->is_cancelled &&
                                                        !shared->stands_aside);
}

static bool is_way_clear(struct restart *restart)
{
    struct proc_watch *procs = watcher_procs(restart->watcher);
    proc_watch_end_all(procs, restart->config->kill_after);
    bool is_memory_held = watcher_sees_gpu_memory_held(restart->watcher);
    if (proc_watch_is_ending(procs))
        return false;
    restart->cleared_at = restart->cleared_at ? restart->cleared_at : clock_steady();
    if (is_memory_held && clock_steady() < restart->cleared_at + LONGEST_MEMORY_WAIT)
        return false;
    if (is_memory_held)
        print_error("warning: restarting, though memory of the GPUs is still in use");
    return true;
}

enum restart_answer restart_advance(struct restart *restart)
{
    const struct attachment_state *state = attachment_state(restart->attachment);
    const struct shared *shared = restart->shared;
    const Restart *word = state->restart.message;
    if (state->is_attached || !restart->attached_at)
        restart->attached_at = clock_steady();
    if (!restart->config->restarts || shared->is_cancelled || shared->stands_aside ||
        !shared->command_pid || !has_roster(restart) ||
        clock_steady() > restart->attached_at + LONGEST_OUTAGE ||
        (word && word->decision == RESTART(NONE)))
        return RESTART_NEVER;
    return word && state->command.may_restart && is_way_clear(restart) ? RESTART_NOW
                                                                       : RESTART_PENDING;
}

const char *restart_why_called_off(const struct restart *restart)
{
    const struct attachment_state *state = attachment_state(restart->attachment);
    const Restart *word = state->restart.message;
    if (!restart->shared->restarts || state->is_released)
        return NULL;
    if (word && word->decision == RESTART(NONE))
        return *word->obstacle ? word->obstacle : "the job was stopped";
    return state->cannot_wait;
}

void restart_describe_refusal(const struct restart *restart, struct buf *out)
{
    const struct attachment_state *state = attachment_state(restart->attachment);
    const struct shared *shared = restart->shared;
    const Restart *word = state->restart.message;
    if (!restart->config->restarts || !shared->command_pid || shared->stands_aside ||
        shared->is_cancelled)
        return;
    if (!has_roster(restart) && shared->exit_code)
        buf_puts(out, "not restarting, since this task is in no roster\n");
    else if (word && *word->obstacle && shared->restarts == restart->config->restarts)
        buf_printf(out, "not restarting: --restarts %u is used up\n", shared->restarts);
    else if (word && *word->obstacle)
        buf_printf(out, "not restarting: %s\n", word->obstacle);
}
